"""Tells CT, MR and X-ray apart from pixels alone, to explain why a picture was turned away."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tbdesk.domain.language import Message
from tbdesk.domain.results import NotScreened
from tbdesk.domain.study import Modality
from tbdesk.imaging.geometry import Box
from tbdesk.imaging.reading import Image
from tbdesk.imaging.texture import six_features, small_picture, unit_range
from tbdesk.models.bundle import Bundle
from tbdesk.models.classifiers import load_classifier
from tbdesk.models.cross_validated import CrossValidated, base_of
from tbdesk.models.protocol import Inputs

_SURE = 0.9
_NAMES: dict[Modality, Message] = {
    "xray": Message("an X-ray"),
    "ct": Message("a CT slice"),
    "mr": Message("an MR slice"),
}


class PictureReader:
    """Gives what a modality model reads."""

    def __init__(self, recipe: Mapping[str, Any], base: Bundle | None) -> None:
        self._base = load_classifier(base) if base and recipe["preparation"] == "cnn-features" else None

    def values(self, image: Image) -> np.ndarray:
        picture = small_picture(image)
        return self._base.assess(unit_range(picture), Box()).features if self._base else six_features(picture)


class ModalityCheck:
    def __init__(self, bundle: Bundle) -> None:
        self._model, self._reader = CrossValidated(bundle), PictureReader(bundle.recipe, base_of(bundle))

    def guess(self, image: Image) -> Modality:
        """Returns the modality, or nothing unless it is sure."""
        chances = self._model.chances(Inputs(self._reader.values(image)))[-1]
        likeliest = self._model.labels[int(chances.argmax())]
        return next((modality for modality in _NAMES if modality == likeliest and chances.max() >= _SURE), "")

    def explained(self, refusal: NotScreened, image: Image) -> NotScreened:
        stated, seen = refusal.modality, self.guess(image)
        # That a picture with no header is an X-ray explains nothing.
        if not seen or seen == stated or (seen == "xray" and stated in ("", "other")):
            return refusal
        values = {"cause": refusal.cause, "seen": _NAMES[seen]}
        if stated in _NAMES:
            cause = Message(
                "{cause}; this looks like {seen}, though its header says {stated}", **values, stated=_NAMES[stated]
            )
        else:
            cause = Message("{cause}; this looks like {seen}", **values)
        return NotScreened(cause, stated or seen)
