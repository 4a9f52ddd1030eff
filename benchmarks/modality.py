"""The modality paper's three methods on DICOM images and on JPEG copies of them: `python -m benchmarks.modality`."""

import dataclasses
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import data_folder, rate
from tbdesk.domain.tasks import MODALITY
from tbdesk.imaging.discovery import Finder
from tbdesk.imaging.film import Film
from tbdesk.imaging.reading import Stack, read
from tbdesk.imaging.texture import small_picture
from tbdesk.imaging.volume import Volume
from tbdesk.models.kinds import load_model
from tbdesk.screening.modality import PictureReader
from tbdesk.training import building
from tbdesk.training.building import build
from tbdesk.training.context import TrainingContext
from tbdesk.training.data.example import Example
from tbdesk.training.named_recipes import RECIPES

LABELS = ("xray", "ct", "mr")
_SLICES_A_SERIES = 20


def pictures(data: Path) -> Iterator[tuple[str, str, np.ndarray]]:
    """Each one's label, patient and 227 px picture. A film that is there in several encodings is one patient."""
    folders = {"dicom/chest": "xray", "dicom/not-chest": "xray", "ct": "ct", "dicom/brain-mr": "mr"}
    for folder, label in folders.items():
        seen = set()
        for source in Finder().find([data / folder]):
            name = Path(source.path).name
            patient = name[:3] if name.startswith("RG") else source.header.patient_id if label == "ct" else source.path
            if source.kind == "volume" or (label == "xray" and patient in seen):
                continue
            seen.add(patient)
            image = read(source)
            films = (
                list(map(Film, image.voxels))
                if isinstance(image, Volume)
                else image.films
                if isinstance(image, Stack)
                else [image]
            )
            for index in np.unique(np.linspace(0, len(films) - 1, _SLICES_A_SERIES).astype(int)):
                yield label, patient, small_picture(films[index])


def as_jpeg(picture: np.ndarray) -> np.ndarray:
    greys = cv2.normalize(picture, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return cv2.imdecode(cv2.imencode(".jpg", greys, [cv2.IMWRITE_JPEG_QUALITY, 100])[1], cv2.IMREAD_GRAYSCALE)


def main() -> None:
    found, context = list(pictures(data_folder())), TrainingContext(MODALITY)
    print(
        "Images:",
        Counter(label for label, _, _ in found),
        "Patients:",
        Counter(label for label, _ in {each[:2] for each in found}),
    )
    for name, (recipe, _) in RECIPES[MODALITY].items():
        reader = PictureReader(dataclasses.asdict(recipe), next(iter(building.check(recipe, context)), None))
        for form, convert in (("DICOM", np.asarray), ("JPEG", as_jpeg)):
            examples = [
                Example("", patient, label, stored=reader.values(Film(convert(picture))))
                for label, patient, picture in found
            ]
            hits = []
            for patient in dict.fromkeys(example.patient for example in examples):
                taught, held = (
                    [example for example in examples if (example.patient == patient) == side] for side in (False, True)
                )
                with tempfile.TemporaryDirectory() as folder:
                    member = load_model(build(recipe, taught, Path(folder), context))
                hits += [LABELS[member.margins(example.inputs).argmax()] == example.label for example in held]
            print(f"{name}, {form}, each patient left out in turn: {rate(hits)}")


if __name__ == "__main__":
    main()
