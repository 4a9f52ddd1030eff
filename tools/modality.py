"""What the shipped modality model learns from."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from tbdesk.imaging.discovery import Finder, describe_image, identify
from tbdesk.imaging.film import Film
from tbdesk.imaging.reading import Stack, read
from tbdesk.imaging.texture import small_picture, unit_range
from tbdesk.imaging.volume import Volume
from tbdesk.screening.modality import PictureReader
from tbdesk.training.data.example import Example
from tools import inspection, non_chest
from tools.public_sets import PublicFilm, not_chest

_KINDS = {"lateral": "xray", "hand": "xray", "ct-slice": "ct", "brain-mr": "mr"}


def gather(data: Path, films: Sequence[PublicFilm], reader: PictureReader) -> Iterator[Example]:
    """Drawings are a fourth label, so that what is no medical image is not called one."""
    rng = np.random.default_rng(0)
    for example in [*films, *(example for kind in _KINDS for example in not_chest(data, kind))]:
        study_id, picture = identify(describe_image(example.path)), unit_range(small_picture(example.film()))
        for varied in (picture, inspection.varied(rng, picture)):
            values = reader.values(non_chest.disguised(rng, varied))
            yield Example(study_id, study_id, _KINDS.get(example.label, "xray"), stored=values)
    for source in Finder().find([data / "ct", data / "dicom" / "brain-mr"]):
        image, study_id = read(source), identify(source)
        pictures = list(image.films) if isinstance(image, Stack) else []
        if isinstance(image, Volume):
            pictures += [non_chest.disguised(rng, non_chest.ct_slice(rng, image)) for _ in range(40)]
            pictures += map(Film, image.voxels[:: len(image.voxels) // 10])
        for film in pictures:
            label = "ct" if isinstance(image, Volume) else "mr"
            yield Example(study_id, source.header.patient_id or study_id, label, stored=reader.values(film))
    for number in range(200):
        yield Example("", str(number), "other", stored=reader.values(non_chest.disguised(rng, non_chest.drawn(rng))))
