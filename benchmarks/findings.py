"""Findings, heatmaps and the heart ratio on held-out films,: `python -m benchmarks.findings`."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from scipy.stats import bootstrap

from benchmarks.common import Rows, data_folder, rate, screen
from benchmarks.films import auc
from tools.findings.films import DescribedFilm, described_films
from tools.findings.thresholds import DESCRIBED

_PLEURA_PX = 21  # The published lung masks are grown by 10 px, which is 2% of the film, to take in the pleura.


def _interval(positive: Sequence[float], negative: Sequence[float]) -> str:
    low, high = bootstrap((positive, negative), auc, n_resamples=1000, method="percentile", rng=0).confidence_interval
    return f"{auc(positive, negative):.3f} ({low:.3f} to {high:.3f}), {len(positive)} against {len(negative)} films"


def report_kinds(data: Path, films: Sequence[DescribedFilm], rows: Rows) -> None:
    scored = [(film, rows[data / film.path]) for film in films if rows[data / film.path]["tb_score"]]
    print(f"{len(scored)} of {len(films)} films were scored")
    for kind in ("shadowing", "effusion", "nodule", "cavity", "pneumothorax"):
        groups = {
            "that have it": [row for film, row in scored if film.has(kind)],
            "that lack it": [row for film, row in scored if not film.has(kind)],
            "that are healthy": [row for film, row in scored if film.label == "normal"],
            "with other disease": [row for film, row in scored if film.label != "normal" and not film.has(kind)],
        }
        print(kind)
        having, *others = (
            [float(row[column]) for row in group if row.get(column := f"{kind}_score")] for group in groups.values()
        )
        for title, other in zip(list(groups)[1:] if having else (), others, strict=False):
            print(f"  AUC against films {title}: {_interval(having, other)}")
        for title, group in groups.items():
            print(f"  named on films {title}: {rate([kind in row['findings'].split() for row in group])}")
        print(f"  have it and called normal: {rate([row['triage'] == 'normal' for row in groups['that have it']])}")


def report_heatmaps(data: Path, films: Sequence[DescribedFilm], rows: Rows) -> None:
    dice, off_the_lungs = [], []
    for film in films:
        if film.source != "shenzhen" or not film.outlines:
            continue
        heat = cv2.imread(rows[data / film.path]["heatmap"], cv2.IMREAD_GRAYSCALE)
        hot, drawn = heat > 127, np.any([outline.drawn(heat.shape) for outline in film.outlines], axis=0)
        dice.append(2 * (hot & drawn).sum() / (hot.sum() + drawn.sum()))
        if film.mask and hot.any():
            lungs = cv2.imread(str(data / film.mask), cv2.IMREAD_GRAYSCALE)
            grown = cv2.dilate(lungs, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (_PLEURA_PX, _PLEURA_PX)))
            off_the_lungs.append([(mask[hot] < 128).mean() for mask in (lungs, grown)])
    strict, with_pleura = np.mean(off_the_lungs, axis=0)
    print(f"heatmap over a half, on {len(dice)} outlined Shenzhen films: mean Dice {np.mean(dice):.3f}")
    print(f"  off the lungs {strict:.1%}, and the pleura too {with_pleura:.1%} ({len(off_the_lungs)} films)")


def report_hearts(data: Path, films: Sequence[DescribedFilm], rows: Rows) -> None:
    measured = [(film.heart_ratio, rows[data / film.path]["heart_ratio"]) for film in films if film.heart_ratio]
    errors = [abs(float(found) - published) for published, found in measured if found]
    print(f"heart ratio, {len(errors)} of {len(measured)}: mean error {np.mean(errors):.4f}, largest {max(errors):.3f}")


def main() -> None:
    data = data_folder()
    films = [
        film for source in (*DESCRIBED, "wingspan") for film in described_films(data, source) if film.part != "train"
    ]
    with tempfile.TemporaryDirectory() as heatmaps:
        rows = screen([data / film.path for film in films], "--heatmaps", heatmaps)
        report_kinds(data, [film for film in films if film.source in DESCRIBED], rows)
        report_heatmaps(data, films, rows)
        report_hearts(data, films, rows)


if __name__ == "__main__":
    main()
