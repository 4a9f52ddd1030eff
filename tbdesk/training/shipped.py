"""Rebuilds a shipped model from the public sets in the folder that TBDESK_DATA names."""

import argparse
import dataclasses
import itertools
import os
from collections import Counter
from pathlib import Path

import keras

from tbdesk.domain.thresholds import Bands, fit_thresholds
from tbdesk.imaging.discovery import Finder, describe_image, identify
from tbdesk.imaging.reading import read
from tbdesk.imaging.volume import Volume
from tbdesk.models.bundle import Bundle
from tbdesk.models.catalogue import DEFAULT_TB_MODEL, SHIPPED
from tbdesk.models.lungs import LungFinder
from tbdesk.models.tb import load_tb_model
from tbdesk.training import inspector_task, lung_task, recipes, tb_task
from tbdesk.training.examples import NOT_CHEST_KINDS, Example, not_chest, public_set
from tbdesk.training.export import export
from tbdesk.training.fitting import fit
from tbdesk.training.networks import dinov2, inspector
from tbdesk.training.networks.lesion_map import lesion_map
from tbdesk.training.networks.pretrained import download
from tbdesk.training.networks.unet import unet

TB_RECIPES = {"tb-cnn": recipes.TB_CNN, "tb-transformer": recipes.TB_TRANSFORMER}
_TRAINING_SETS = ("shenzhen", "tbx11k", "rsna")


def build_lungs(data: Path, runs: Path) -> None:
    recipe = recipes.LUNGS
    keras.utils.set_random_seed(recipe.seed)
    model = unet(recipe.input_px)
    fit(
        model,
        recipe,
        lung_task.drawer(public_set(data, "shenzhen", "train"), recipe),
        lung_task.loss,
        runs / "lungs.npz",
    )
    export(model, recipe, "lungs", SHIPPED / "lungs")


def build_inspector(data: Path, runs: Path) -> None:
    """Also leaves in `runs` one inspector for each kind of picture, trained without that kind."""
    recipe = recipes.INSPECTOR
    keras.utils.set_random_seed(recipe.seed)
    backbone = inspector.features(recipe.input_px, download(dinov2.REPOSITORY))
    films = _training_films(data) + public_set(data, "kermany", "train")[::16]
    others = {kind: not_chest(data, kind) for kind in NOT_CHEST_KINDS}
    scans = [scan for source in Finder().find([data / "ct"]) if isinstance(scan := read(source), Volume)]
    groups = inspector_task.gather(backbone, films, others, scans, _lung_finder(), recipe)
    inspector_task.train(backbone, groups, recipe, runs / "inspector.npz", SHIPPED / "inspector")
    for kind in NOT_CHEST_KINDS:
        without = {name: group for name, group in groups.items() if name != kind}
        inspector_task.train(backbone, without, recipe, runs / f"without-{kind}.npz", runs / f"without-{kind}")


def build_tb(name: str, data: Path, runs: Path, precision: str) -> None:
    recipe = TB_RECIPES[name]
    keras.utils.set_random_seed(recipe.seed)
    examples = list(filter(tb_task.teaches, _training_films(data)))
    # RSNA's normal films count double: they are the only normal films from a second hospital.
    weights = [
        {"shenzhen": 1.0, "tbx11k": 0.6, "rsna": 0.6 if e.label == "normal" else 0.3}[e.source] for e in examples
    ]
    keras.config.set_dtype_policy(precision)
    model = lesion_map(recipe, recipe.pretrained)
    draw = tb_task.drawer(examples, weights, _lung_finder(), recipe, model.output_shape[1])
    fit(model, recipe, draw, tb_task.loss, runs / f"{name}.npz")
    keras.config.set_dtype_policy("float32")
    full_precision = lesion_map(recipe, pretrained=False)
    full_precision.set_weights(model.get_weights())
    export(full_precision, recipe, "tb", SHIPPED / name).save_trained_on(
        identify(describe_image(e.path)) for e in examples
    )


def build_default(data: Path) -> None:
    """Joins the TB networks into the default ensemble, and fits the thresholds of all three."""
    members = [Bundle.open(SHIPPED / name) for name in TB_RECIPES]
    ensemble = Bundle(SHIPPED / DEFAULT_TB_MODEL, "tb", members={member.name: member.hash for member in members})
    model, lungs = load_tb_model(ensemble), _lung_finder()
    scored = []
    for source in (*_TRAINING_SETS, "montgomery"):
        for example in public_set(data, source, "validation", "test"):
            if example.label in ("normal", "tb"):
                picture = example.prepared().picture
                opinion = model.assess(picture, lungs.find(picture).crop)
                scored.append((example, {ensemble.name: opinion.score, **opinion.members}))
    for bundle in (*members, ensemble):
        tb: dict[str, list[float]] = {}
        normal: list[float] = []
        for example, scores in scored:
            (tb.setdefault(example.source, []) if example.label == "tb" else normal).append(scores[bundle.name])
        thresholds = fit_thresholds(tb.values(), normal)
        counts = (Counter(map(thresholds.band, scores)) for scores in (itertools.chain(*tb.values()), normal))
        bands = Bands(*([count[band] for band in range(3)] for count in counts))
        dataclasses.replace(bundle, thresholds=thresholds, bands=bands).save()


def _training_films(data: Path) -> list[Example]:
    return [example for source in _TRAINING_SETS for example in public_set(data, source, "train")]


def _lung_finder() -> LungFinder:
    return LungFinder(Bundle.open(SHIPPED / "lungs"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=["lungs", "inspector", *TB_RECIPES, DEFAULT_TB_MODEL])
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="checkpoints; a run goes on from its own")
    parser.add_argument("--precision", choices=["float32", "mixed_bfloat16"], default="float32")
    arguments = parser.parse_args()
    if "TBDESK_DATA" not in os.environ:
        parser.error("set TBDESK_DATA to the folder of public data")
    data = Path(os.environ["TBDESK_DATA"])
    if arguments.name == "lungs":
        build_lungs(data, arguments.runs)
    elif arguments.name == "inspector":
        build_inspector(data, arguments.runs)
    elif arguments.name == DEFAULT_TB_MODEL:
        build_default(data)
    else:
        build_tb(arguments.name, data, arguments.runs, arguments.precision)


if __name__ == "__main__":
    main()
