"""Checks of the scan pipeline, which say nothing about MDR: `python -m benchmarks.controls [PART...]`."""

import csv
import dataclasses
import resource
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import data_folder
from benchmarks.scans import scans
from tbdesk.domain.tasks import MDR, TB_TYPE
from tbdesk.evaluation.descriptions import with_interval
from tbdesk.evaluation.figures import figures
from tbdesk.imaging.ct.inputs import centred
from tbdesk.imaging.ct.lungs import DENSE_HU, mask_lungs
from tbdesk.imaging.volume import AIR_HU, Grid, Volume
from tbdesk.models.kinds import load_model
from tbdesk.screening.scans import Scan
from tbdesk.training.building import build
from tbdesk.training.context import TrainingContext
from tbdesk.training.data.example import Example, predictions_of
from tbdesk.training.data.splitting import folds
from tbdesk.training.methods import cross_validation
from tbdesk.training.named_recipes import named
from tbdesk.training.recipes import Recipe

LABELS = ("ds", "mdr")
COPIES = 60
SVM = named(MDR)
NETWORK = dataclasses.replace(
    named(MDR, "seven-conv"), preparation="lung-box", input_px=64, slices=48, steps=800, batch=8, rate=2e-3
)
NODULE_NETWORK = dataclasses.replace(
    named(MDR, "flatten3"), input_px=48, slices=12, steps=300, batch=32, optimiser="adam", rate=3e-3
)


def shrunk(volume: Volume) -> Volume:
    """To pixels of 2 mm and slices of 3 mm or more, which keeps the run short."""
    up, back, across = volume.grid.spacing_mm
    step = max(1, round(3 / up))
    planes = [
        cv2.resize(plane, None, fx=across / 2, fy=back / 2, interpolation=cv2.INTER_AREA)
        for plane in volume.voxels[::step]
    ]
    return Volume(np.stack(planes), Grid(np.zeros(3), np.diag([up * step, 2, 2])[:, ::-1]), is_hu=True)


def varied_copy(rng: np.random.Generator, volume: Volume, lung_places: np.ndarray, lesions: int) -> Volume:
    """With lesions of 20 to 36 mm, a third of them hollow; then mirrored, turned, zoomed, offset and noisy."""
    voxels, spacing = volume.voxels.copy(), np.array(volume.grid.spacing_mm)
    axes = np.ogrid[tuple(map(slice, voxels.shape))]
    for centre in rng.choice(lung_places, lesions):
        squared = sum(
            np.float32(((axis - middle) * mm) ** 2) for axis, middle, mm in zip(axes, centre, spacing, strict=True)
        )
        radius = rng.uniform(10, 18)
        voxels[(squared < radius**2) & (voxels < DENSE_HU)] = rng.normal(30, 10)
        if rng.random() < 1 / 3:
            voxels[squared < (radius - 5) ** 2] = -980
    size = voxels.shape[:0:-1]
    move = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), rng.uniform(-8, 8), rng.uniform(0.9, 1.05))
    moved = np.stack([cv2.warpAffine(plane, move, size, borderValue=(AIR_HU,)) for plane in voxels])
    noise = rng.standard_normal(moved.shape, np.float32) * rng.uniform(0, 25) + rng.uniform(-25, 25)
    return dataclasses.replace(volume, voxels=(moved[..., :: rng.choice([-1, 1])] + noise).astype(np.int16))


def planted_examples(data: Path) -> dict[Recipe, list[Example]]:
    rng, examples = np.random.default_rng(0), defaultdict(list)
    patients = {name[:9] if "Thorax" not in name else "a0002": volume for name, volume in scans(data).items()}
    for patient, volume in ((name, shrunk(volume)) for name, volume in patients.items()):
        places = np.argwhere((mask_lungs(volume) > 0) & (volume.voxels < -600))
        for number in range(COPIES):
            scan = Scan(varied_copy(rng, volume, places, number % 2 * rng.integers(6, 11)), {})
            for recipe in (SVM, NETWORK):
                values = scan.values(dataclasses.asdict(recipe))
                examples[recipe].append(Example(f"{patient}-{number}", patient, LABELS[number % 2], stored=values))
    return examples


def auc_text(examples: list[Example], scores: np.ndarray, groups: list[str]) -> str:
    grouped = [dataclasses.replace(example, patient=group) for example, group in zip(examples, groups, strict=True)]
    return with_interval(figures(predictions_of(grouped, LABELS, scores)), "auc")


def report_planted(data: Path, scratch: Path) -> None:
    made = planted_examples(data)
    for recipe, examples in made.items():
        for patient in dict.fromkeys(example.patient for example in examples):
            taught, held = (
                [example for example in examples if (example.patient == patient) == side] for side in (False, True)
            )
            member = load_model(build(recipe, taught, scratch / f"{recipe.method}-{patient}", TrainingContext(MDR)))
            margins = np.array([member.margins(example.inputs) for example in held])
            print(
                f"{recipe.architecture or 'SVM'}, {patient} left out: AUC "
                f"{auc_text(held, margins, [example.study_id for example in held])}",
                flush=True,
            )
    # Each copy counts as a patient here, or four patients would be refused for being too few.
    copies, refused = [dataclasses.replace(example, patient=example.study_id) for example in made[SVM]], 0
    print(
        "True labels:",
        cross_validation.train(SVM, copies, 0, scratch / "true", TrainingContext(MDR))[0].refusal or "allowed",
    )
    for seed in range(20):
        labels = np.random.default_rng(seed).permutation([example.label for example in copies]).tolist()
        shuffled = [dataclasses.replace(example, label=label) for example, label in zip(copies, labels, strict=True)]
        refused += bool(
            cross_validation.train(SVM, shuffled, 0, scratch / f"shuffle-{seed}", TrainingContext(MDR))[0].refusal
        )
    print(f"Shuffled labels: refused in {refused} of 20", flush=True)


def report_nodules(data: Path, scratch: Path) -> None:
    """Malignant stands where the second label does."""
    recipe, sizes, examples = NODULE_NETWORK, {}, []
    with np.load(data / "nodules" / "stacks.npz") as stacks, (data / "nodules" / "labels.csv").open() as file:
        for row in csv.DictReader(file):
            stack = stacks[row["key"]]
            sizes[row["key"]] = np.count_nonzero(stack, axis=(1, 2)).max()
            # Lifted off the background, so that the outline of a faint nodule shows.
            levels = centred(
                np.uint8((stack > 0) * 128 + stack // 2), (recipe.slices, recipe.input_px, recipe.input_px)
            )
            examples.append(Example(row["key"], row["exam"], LABELS[row["label"] == "malignant"], stored=levels))
    bundle, report = cross_validation.train(recipe, examples, 5, scratch / "nodules", TrainingContext(MDR))
    members = {member.name: load_model(member) for member in bundle.member_bundles()}
    by_fold = []
    for number, fold in enumerate(folds(examples, 5), start=1):
        scores = (
            [members[f"fold-{number}"].margins(example.inputs) for example in fold],
            [(0, sizes[example.study_id]) for example in fold],
        )
        by_fold.append(
            [float(auc_text(fold, np.array(each), [example.patient for example in fold])[:5]) for each in scores]
        )
    by_size = auc_text(
        examples,
        np.array([(0, sizes[example.study_id]) for example in examples]),
        [example.patient for example in examples],
    )
    print("Nodules, 3D CNN: AUC", with_interval(report.alone, "auc"))
    print(f"Size alone: {by_size}. By fold, CNN and size: {by_fold}")


def report_memory(_: Path, scratch: Path) -> None:
    """500 volumes of noise at full size. Memory does not grow with the steps, so there are few."""
    rng, examples = np.random.default_rng(0), []
    for number in range(500):
        np.save(path := scratch / f"{number}.npy", rng.integers(0, 255, (100, 250, 250), np.uint8))
        examples.append(Example(str(number), str(number), LABELS[number % 2], stored=path))
    cross_validation.train(
        dataclasses.replace(named(MDR, "flatten3"), steps=3), examples, 0, scratch / "many", TrainingContext(MDR)
    )
    print(f"flatten3 on 500 scans: at most {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")
    for name, task in (("flatten-x", MDR), ("seven-conv", TB_TYPE)):
        recipe = dataclasses.replace(named(task, name), steps=3)
        few = [
            dataclasses.replace(
                example, stored=centred(example.values, (recipe.slices, recipe.input_px, recipe.input_px))
            )
            for example in examples[:4]
        ]
        load_model(build(recipe, few, scratch / name, TrainingContext(task, classes=LABELS))).margins(few[0].inputs)
        print(f"Then one member of {name}: at most {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        parts = {"memory": report_memory, "planted": report_planted, "nodules": report_nodules}
        for part in sys.argv[1:] or parts:
            parts[part](data_folder(), Path(scratch))


if __name__ == "__main__":
    main()
