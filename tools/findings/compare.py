"""Compares trained plans on their validation films: `python -m tools.findings.compare PLAN[+PLAN]...`.

Choose by these figures. `--left-out` adds the hospitals that were left out, which should be looked at seldom.
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from tbdesk.imaging.geometry import resized
from tbdesk.models.maps import MAP_PX
from tools.findings.examples import Films
from tools.findings.films import FINDINGS, SCORED, PublicFilm

_SLIGHT = 0.02  # Of the picture. About half of the outlined TB films have less.


def _auc(logits: np.ndarray, positive: np.ndarray, negative: np.ndarray) -> float:
    return float(roc_auc_score(positive[positive | negative], logits[positive | negative]))


def figures(films: Films, names: list[str], runs: Path, left_out: bool) -> dict[str, float]:
    saved = [np.load(runs / f"{name}-scores.npz") for name in names]
    numbers = saved[0]["numbers"]
    logits, rough = (np.mean([each[key] for each in saved], axis=0) for key in ("logits", "rough"))
    index = [films.index[number] for number in numbers]
    source, label, part = (np.array([getattr(film, key) for film in index]) for key in ("source", "label", "part"))
    is_normal, is_tb, is_validation = label == "normal", label == "tb", part != "test"
    area = films.planes[numbers, ..., 0].mean(axis=(1, 2)) / 255
    slight, healthy = is_validation & is_tb & (area > 0) & (area < _SLIGHT), is_validation & is_normal
    shenzhen = is_validation & (source == "shenzhen")
    found = {
        "Shenzhen": _auc(logits[:, 0], shenzhen & is_tb, shenzhen & is_normal),
        "rough": _auc(rough[:, 0], shenzhen & is_tb, shenzhen & is_normal),
        "slight": _auc(logits[:, 0], slight, healthy),
        "slight, rough": _auc(rough[:, 0], slight, healthy),
        "other abnormal": _auc(logits[:, 0], is_validation & (label == "other_abnormal"), healthy),
        "logit shift": float(np.abs(logits - rough)[is_validation, 0].mean()),
    }
    is_described = is_validation & np.isin(source, ("shenzhen", "nih"))
    for kind in FINDINGS[1:]:
        has = np.array([film.has(kind) for film in index])
        found[kind] = _auc(logits[:, SCORED.index(kind)], is_described & has, is_described & ~has)
    maps = saved[0]["maps"]
    outlined = np.flatnonzero(shenzhen & (area > 0))
    found["Dice"] = float(np.mean([_dice(index[at], films.planes[numbers[at], ..., 0], maps[at]) for at in outlined]))
    if left_out:
        for name in ("sakha", "montgomery", "shenzhen"):
            own = (source == name) & (part != "train")
            found[f"all {name}"] = _auc(logits[:, 0], own & is_tb, own & is_normal)
    return found


def _dice(film: PublicFilm, lesions: np.ndarray, packed_maps: np.ndarray) -> float:
    drawn = resized(lesions[film.crop.slices(lesions.shape)], MAP_PX) > 127
    found = np.unpackbits(packed_maps, axis=-1)[..., : len(FINDINGS) - 1].any(axis=-1)
    return 2 * (drawn & found).sum() / max(1, drawn.sum() + found.sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plans", nargs="+")
    parser.add_argument("--runs", type=Path, default=Path("runs"))
    parser.add_argument("--left-out", action="store_true")
    arguments = parser.parse_args()
    films = Films(arguments.runs)
    for plans in arguments.plans:
        found = figures(films, plans.split("+"), arguments.runs, arguments.left_out)
        print(f"{plans:28}", ", ".join(f"{name} {value:.3f}" for name, value in found.items()))


if __name__ == "__main__":
    main()
