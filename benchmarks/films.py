"""Accuracy on held-out films: `python -m benchmarks.films [tb] [inspection] [robustness] [forms]`."""

import argparse
import dataclasses
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from scipy.stats import bootstrap, mannwhitneyu

from benchmarks.common import Rows, data_folder, rate, screen
from tbdesk.domain.errors import UnusableImage
from tbdesk.imaging.drawn_files import dicom, picture
from tbdesk.models.bundle import Bundle
from tbdesk.models.catalogue import DEFAULTS, Catalogue, ModelSet
from tbdesk.screening.screener import FilmScreener
from tools.non_chest import disguised
from tools.public_sets import NOT_CHEST_KINDS, PublicFilm, not_chest, public_set

HELD_OUT = ("validation", "test")
SETS = ("sakha", "montgomery", "shenzhen", "tbx11k", "rsna")


def auc(tb: Sequence[float], normal: Sequence[float], axis: int = -1) -> float:
    return mannwhitneyu(tb, normal, axis=axis).statistic / (np.shape(tb)[axis] * np.shape(normal)[axis])


def scores(examples: Sequence[PublicFilm], rows: Rows, label: str) -> list[float]:
    """A film that is turned away goes to a person, so it counts as flagged."""
    return [float(rows[example.path]["tb_score"] or 1) for example in examples if example.label == label]


def is_under_rule_out(row: dict[str, str]) -> bool:
    return bool(row["tb_score"]) and float(row["tb_score"]) < float(row["rule_out_threshold"])


def lung_dice(examples: Sequence[PublicFilm], rows: Rows) -> list[float]:
    dice = []
    for example in examples:
        if example.mask:
            drawn, path = example.lungs(), rows[example.path]["mask"]
            found = cv2.imread(path, cv2.IMREAD_GRAYSCALE) > 0 if path else np.zeros_like(drawn)
            dice.append(2 * (found & drawn).sum() / (found.sum() + drawn.sum()))
    return dice


def report_tb(data: Path, model: str) -> None:
    for source in SETS:
        examples = public_set(data, source, *HELD_OUT)
        with tempfile.TemporaryDirectory() as out:
            rows = screen([example.path for example in examples], "--model", model, "--masks", out, "--heatmaps", out)
            print(f"\n{source}, {len(examples)} held-out films, {model}")
            tb, normal = scores(examples, rows, "tb"), scores(examples, rows, "normal")
            if tb and normal:
                low, high = bootstrap(
                    (tb, normal), auc, n_resamples=2000, method="percentile", rng=0
                ).confidence_interval
                print(f"  AUC {auc(tb, normal):.3f} ({low:.3f} to {high:.3f})")
                print(f"  accuracy at a score of 0.5 {rate([*np.greater_equal(tb, 0.5), *np.less(normal, 0.5)])}")
                print(f"  specificity at 90% sensitivity {rate(np.less(normal, np.sort(tb)[len(tb) // 10]))}")
            for label in sorted({example.label for example in examples}):
                found = [rows[example.path] for example in examples if example.label == label]
                print(f"  {label}: under rule-out {rate([is_under_rule_out(row) for row in found])}")
                for outcome in ("normal", "tb", "not_screened"):
                    print(f"    called {outcome} {rate([row['triage'] == outcome for row in found])}")
            if dice := lung_dice(examples, rows):
                print(f"  lung Dice {np.mean(dice):.4f} over {len(dice)} films, lowest {min(dice):.3f}")
            if boxed := [example for example in examples if example.boxes]:
                print(f"  heatmap peak inside a box {rate([_peak_is_inside(example, rows) for example in boxed])}")


def turned_away(models: ModelSet, examples: Sequence[PublicFilm]) -> list[bool]:
    screener, rng, refused = FilmScreener(models), np.random.default_rng(1), []
    for example in examples:
        try:
            screener.screen(disguised(rng, example.film().pixels / 255))
            refused.append(False)
        except UnusableImage:
            refused.append(True)
    return refused


def report_inspection(data: Path, runs: Path) -> None:
    """Size, shape and JPEG quality are random for every picture."""
    shipped = Catalogue().model_set()
    for kind in NOT_CHEST_KINDS:
        without = dataclasses.replace(shipped, inspector=Bundle.open(runs / f"without-{kind}"))
        print(f"{kind}, left out of training: turned away {rate(turned_away(without, not_chest(data, kind)))}")
    for source in (*SETS, "kermany"):
        examples = public_set(data, source, *(("test",) if source == "kermany" else HELD_OUT))
        print(f"{source}, held-out frontal films: turned away {rate(turned_away(shipped, examples))}")


def _tilted(film: np.ndarray) -> np.ndarray:
    return cv2.warpAffine(film, cv2.getRotationMatrix2D((256, 256), 5, 1), (512, 512))


CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "unchanged": lambda film: film,
    "gamma 0.6": lambda film: 255 * (film / 255) ** 0.6,
    "gamma 1.6": lambda film: 255 * (film / 255) ** 1.6,
    "haze": lambda film: 0.5 * film + 0.3 * cv2.GaussianBlur(film, (0, 0), 30) + 40,
    "edge enhancement": lambda film: 2.5 * film - 1.5 * cv2.GaussianBlur(film, (0, 0), 3),
    "noise of 5 grey levels": lambda film: film + np.random.default_rng(0).normal(0, 5, film.shape),
    "JPEG quality 50": lambda film: cv2.imdecode(
        cv2.imencode(".jpg", film.astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 50])[1], 0
    ),
    "white border": lambda film: np.pad(film, 80, constant_values=255),
    "5 degree tilt": _tilted,
    "256 px": lambda film: cv2.resize(film, (256, 256), interpolation=cv2.INTER_AREA),
}


def screened_after(change: Callable[[np.ndarray], np.ndarray], examples: Sequence[PublicFilm], model: str) -> Rows:
    """Each changed film's row, under the path of its original."""
    with tempfile.TemporaryDirectory() as folder:
        originals = {}
        for number, example in enumerate(examples):
            pixels = np.rint(change(example.film().pixels.astype(np.float32))).clip(0, 255).astype(np.uint8)
            originals[picture(Path(folder) / f"{number}.png", pixels)] = example.path
        return {originals[path]: row for path, row in screen([Path(folder)], "--model", model).items()}


def report_robustness(data: Path, model: str) -> None:
    """Every change on Montgomery's films, and those of tone and sharpness on the other sets' normal films."""
    for source in ("montgomery", "shenzhen", "rsna"):
        is_whole = source == "montgomery"
        examples = [example for example in public_set(data, source, *HELD_OUT) if is_whole or example.label == "normal"]
        for name, change in list(CHANGES.items())[0 if is_whole else 1 : None if is_whole else 5]:
            rows = screened_after(change, examples, model)
            cleared = Counter(film.label for film in examples if rows[film.path]["triage"] == "normal")
            tb, normal = scores(examples, rows, "tb"), scores(examples, rows, "normal")
            area = f"; AUC {auc(tb, normal):.3f}" if is_whole else ""
            print(f"{source}, {name}: called normal {dict(cleared)}{area}", flush=True)


def spread_over_forms(examples: Sequence[PublicFilm]) -> list[float]:
    """For each film, the range of its scores over four file forms at two sizes."""
    spreads = []
    for start in range(0, len(examples), 12):
        with tempfile.TemporaryDirectory() as name:
            groups = [
                _forms(Path(name) / example.path.stem, example.film().pixels)
                for example in examples[start : start + 12]
            ]
            rows = screen([Path(name)])
        spreads += [float(np.ptp([float(rows[path]["tb_score"]) for path in group])) for group in groups]
    return spreads


def _forms(folder: Path, film: np.ndarray) -> list[Path]:
    paths = []
    for size in (512, 3000):
        deep = cv2.resize(film.astype(np.uint16) * 16, (size, size), interpolation=cv2.INTER_CUBIC).clip(0, 4095)
        paths += [
            picture(folder / f"{size}-8.png", np.rint(deep / 16).clip(0, 255).astype(np.uint8)),
            picture(folder / f"{size}-16.png", deep * 16),
            dicom(folder / f"{size}-1.dcm", 4095 - deep, PhotometricInterpretation="MONOCHROME1"),
            dicom(folder / f"{size}-2.dcm", deep),
        ]
    return paths


def _peak_is_inside(example: PublicFilm, rows: Rows) -> bool:
    path = rows[example.path]["heatmap"]
    return bool(path) and bool(
        _is_in_a_box(example, *cv2.minMaxLoc(cv2.GaussianBlur(cv2.imread(path, 0).astype(np.float32), (0, 0), 2))[3])
    )


def _is_in_a_box(example: PublicFilm, x: int, y: int) -> bool:
    return any(
        left <= x < right and top <= y < bottom for left, top, right, bottom in (box.bounds for box in example.boxes)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["tb", "inspection", "robustness", "forms"])
    parser.add_argument("--model", default=DEFAULTS["tb"])
    parser.add_argument(
        "--runs", type=Path, default=Path("runs"), help="where rebuilding the inspector left its variants"
    )
    arguments, data = parser.parse_args(), data_folder()
    if "tb" in arguments.parts:
        report_tb(data, arguments.model)
    if "inspection" in arguments.parts:
        report_inspection(data, arguments.runs)
    if "robustness" in arguments.parts:
        report_robustness(data, arguments.model)
    if "forms" in arguments.parts:
        spreads = spread_over_forms(public_set(data, "montgomery", "test"))
        print(
            f"range of a film's scores over its forms: median {np.median(spreads):.3f}, "
            f"largest {max(spreads):.3f}; over 0.05: {rate(np.greater(spreads, 0.05))}"
        )


if __name__ == "__main__":
    main()
