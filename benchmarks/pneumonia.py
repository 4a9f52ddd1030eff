"""Chooses the pneumonia model that ships: `python -m benchmarks.pneumonia`. It never opens a test film.

Every candidate gets a short run, and the best of them a long one as well. The best of all the runs ships, with the
threshold that `tbdesk train` gives any pneumonia model, whatever the test set says of it afterwards.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import data_folder
from benchmarks.films import CHANGES, auc
from tbdesk.domain.tasks import PNEUMONIA
from tbdesk.imaging.film import Film
from tbdesk.imaging.preparation import WORKING_PX, prepare
from tbdesk.models.bundle import MANIFEST, Bundle
from tbdesk.models.catalogue import Catalogue
from tbdesk.models.classifiers import load_classifier
from tbdesk.models.lungs import LungFinder
from tbdesk.training.named_recipes import named
from tbdesk.training.recipes import NetworkRecipe
from tools.public_sets import PublicFilm, public_set
from tools.shipped import ModelBuilder

SHORT_STEPS, LONG_STEPS, SEED = 400, 2000, 1
# Nothing larger than EfficientNet-B0 fits in the installer.
CANDIDATES = {
    "baseline": named(PNEUMONIA, "baseline"),
    "separable": replace(named(PNEUMONIA, "separable"), input_px=128),
    **{
        f"efficientnet-{tone}": replace(named(PNEUMONIA, "efficientnet"), tone=tone)
        for tone in ("standardise", "equalise", "even-bands")
    },
}


class Judge:
    """The validation films as they are and after each change: unchanged ones alone are too easy to rank models."""

    def __init__(self, examples: Sequence[PublicFilm]) -> None:
        finder = LungFinder(Catalogue().model_set().lungs)
        self._is_ill = np.array([example.label == "pneumonia" for example in examples])
        self._films = []
        for example in examples:
            pixels = cv2.resize(example.film().pixels, (WORKING_PX, WORKING_PX), interpolation=cv2.INTER_CUBIC)
            for change in CHANGES.values():
                picture = prepare(
                    Film(np.rint(change(pixels.astype(np.float32))).clip(0, 255).astype(np.uint8))
                ).picture
                self._films.append((picture.astype(np.float16), finder.find(picture).crop))

    def aucs(self, bundle: Bundle) -> tuple[float, float]:
        """Over all copies together, so that a score which a change shifts counts against it; and over the unchanged."""
        model = load_classifier(bundle)
        logits = np.array([model.assess(picture.astype(np.float32), crop).logit for picture, crop in self._films])
        ill, well = (logits.reshape(-1, len(CHANGES))[self._is_ill == side] for side in (True, False))
        return auc(ill.ravel(), well.ravel()), auc(ill[:, 0], well[:, 0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, default=Path("runs/pneumonia"), help="checkpoints and candidates")
    runs, data = parser.parse_args().runs, data_folder()
    builder, judge = ModelBuilder(data, runs), Judge(public_set(data, "kermany", "validation"))
    merits: dict[Path, float] = {}

    def run(name: str, recipe: NetworkRecipe, steps: int) -> float:
        folder = runs / f"{name}-{steps}"
        if not (folder / MANIFEST).exists():
            builder.pneumonia(replace(recipe, steps=steps, seed=SEED), folder)
        merits[folder], unchanged = judge.aucs(Bundle.open(folder))
        print(f"{name}, {steps} steps: AUC {merits[folder]:.4f}; unchanged films {unchanged:.4f}", flush=True)
        return merits[folder]

    best = max(CANDIDATES, key=lambda name: run(name, CANDIDATES[name], SHORT_STEPS))
    run(best, CANDIDATES[best], LONG_STEPS)
    print(f"Chosen: {max(merits, key=merits.__getitem__)}")


if __name__ == "__main__":
    main()
