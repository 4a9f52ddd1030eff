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
from tbdesk.evaluation.classes import Judged, class_figures
from tbdesk.imaging.ct.inputs import centred
from tbdesk.imaging.ct.lungs import DENSE_HU, mask_lungs
from tbdesk.imaging.volume import AIR_HU, Grid, Volume
from tbdesk.jobs.progress import Reporter
from tbdesk.models.catalogue import Catalogue
from tbdesk.models.folded import load_member
from tbdesk.screening.modality import NOBODY
from tbdesk.screening.scans import Scan
from tbdesk.training import recipes
from tbdesk.training.bench import Bench
from tbdesk.training.folding import train_folded
from tbdesk.training.members import fit_member, truth_of
from tbdesk.training.splitting import pupil_folds
from tbdesk.training.subjects import Pupil

LABELS = ("ds", "mdr")
COPIES = 60
SVM = recipes.named("mdr")
NETWORK = dataclasses.replace(
    recipes.named("mdr", "seven-conv"), preparation="lung-box", input_px=64, slices=48, steps=800, batch=8, rate=2e-3
)
NODULE_NETWORK = dataclasses.replace(
    recipes.named("mdr", "flatten3"), input_px=48, slices=12, steps=300, batch=32, optimiser="adam", rate=3e-3
)


def bench() -> Bench:
    return Bench("mdr", Catalogue(), Reporter())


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


def planted_pupils(data: Path) -> dict[recipes.Recipe, list[Pupil]]:
    rng, pupils = np.random.default_rng(0), defaultdict(list)
    patients = {name[:9] if "Thorax" not in name else "a0002": volume for name, volume in scans(data).items()}
    for patient, volume in ((name, shrunk(volume)) for name, volume in patients.items()):
        places = np.argwhere((mask_lungs(volume) > 0) & (volume.voxels < -600))
        for number in range(COPIES):
            scan = Scan(varied_copy(rng, volume, places, number % 2 * rng.integers(6, 11)), {})
            for recipe in (SVM, NETWORK):
                values = scan.values(dataclasses.asdict(recipe))
                pupils[recipe].append(Pupil(f"{patient}-{number}", patient, LABELS[number % 2], values, NOBODY))
    return pupils


def auc_text(pupils: list[Pupil], scores: np.ndarray, groups: list[str]) -> str:
    found = class_figures(Judged(LABELS, truth_of(pupils, LABELS), groups, scores))
    return "{:.3f} ({:.2f} to {:.2f})".format(found["auc"], *found["auc_ci"])


def report_planted(data: Path, scratch: Path) -> None:
    made = planted_pupils(data)
    for recipe, pupils in made.items():
        for patient in dict.fromkeys(pupil.patient for pupil in pupils):
            taught, held = ([pupil for pupil in pupils if (pupil.patient == patient) == side] for side in (False, True))
            member = load_member(fit_member(recipe, taught, LABELS, scratch / f"{recipe.method}-{patient}", bench()))
            margins = np.array([member.margins(pupil.subject) for pupil in held])
            print(
                f"{recipe.architecture or 'SVM'}, {patient} left out: AUC "
                f"{auc_text(held, margins, [pupil.study_id for pupil in held])}",
                flush=True,
            )
    # Each copy counts as a patient here, or four patients would be refused for being too few.
    copies, refused = [dataclasses.replace(pupil, patient=pupil.study_id) for pupil in made[SVM]], 0
    print("True labels:", train_folded(SVM, copies, 0, scratch / "true", bench())[0].refusal or "allowed")
    for seed in range(20):
        labels = np.random.default_rng(seed).permutation([pupil.label for pupil in copies]).tolist()
        shuffled = [dataclasses.replace(pupil, label=label) for pupil, label in zip(copies, labels, strict=True)]
        refused += bool(train_folded(SVM, shuffled, 0, scratch / f"shuffle-{seed}", bench())[0].refusal)
    print(f"Shuffled labels: refused in {refused} of 20", flush=True)


def report_nodules(data: Path, scratch: Path) -> None:
    """Malignant stands where the second label does."""
    recipe, sizes, pupils = NODULE_NETWORK, {}, []
    with np.load(data / "nodules" / "stacks.npz") as stacks, (data / "nodules" / "labels.csv").open() as file:
        for row in csv.DictReader(file):
            stack = stacks[row["key"]]
            sizes[row["key"]] = np.count_nonzero(stack, axis=(1, 2)).max()
            # Lifted off the background, so that the outline of a faint nodule shows.
            levels = centred(
                np.uint8((stack > 0) * 128 + stack // 2), (recipe.slices, recipe.input_px, recipe.input_px)
            )
            pupils.append(Pupil(row["key"], row["exam"], LABELS[row["label"] == "malignant"], levels, NOBODY))
    bundle, report = train_folded(recipe, pupils, 5, scratch / "nodules", bench())
    members = {member.name: load_member(member) for member in bundle.member_bundles()}
    by_fold = []
    for number, fold in enumerate(pupil_folds(pupils, 5), start=1):
        scores = (
            [members[f"fold-{number}"].margins(pupil.subject) for pupil in fold],
            [(0, sizes[pupil.study_id]) for pupil in fold],
        )
        by_fold.append(
            [float(auc_text(fold, np.array(each), [pupil.patient for pupil in fold])[:5]) for each in scores]
        )
    by_size = auc_text(
        pupils, np.array([(0, sizes[pupil.study_id]) for pupil in pupils]), [pupil.patient for pupil in pupils]
    )
    print("Nodules, 3D CNN: AUC {:.3f} ({:.2f} to {:.2f})".format(report["alone"]["auc"], *report["alone"]["auc_ci"]))
    print(f"Size alone: {by_size}. By fold, CNN and size: {by_fold}")


def report_memory(_: Path, scratch: Path) -> None:
    """500 volumes of noise at full size. Memory does not grow with the steps, so there are few."""
    rng, pupils = np.random.default_rng(0), []
    for number in range(500):
        np.save(path := scratch / f"{number}.npy", rng.integers(0, 255, (100, 250, 250), np.uint8))
        pupils.append(Pupil(str(number), str(number), LABELS[number % 2], path, NOBODY))
    train_folded(dataclasses.replace(recipes.named("mdr", "flatten3"), steps=3), pupils, 0, scratch / "many", bench())
    print(f"flatten3 on 500 scans: at most {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")
    for name, task in (("flatten-x", "mdr"), ("seven-conv", "tb-type")):
        recipe = dataclasses.replace(recipes.named(task, name), steps=3)
        few = [
            dataclasses.replace(
                pupil, stored=centred(pupil.subject.values, (recipe.slices, recipe.input_px, recipe.input_px))
            )
            for pupil in pupils[:4]
        ]
        load_member(fit_member(recipe, few, LABELS, scratch / name, Bench(task, Catalogue(), Reporter()))).margins(
            few[0].subject
        )
        print(f"Then one member of {name}: at most {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        parts = {"memory": report_memory, "planted": report_planted, "nodules": report_nodules}
        for part in sys.argv[1:] or parts:
            parts[part](data_folder(), Path(scratch))


if __name__ == "__main__":
    main()
