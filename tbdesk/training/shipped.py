"""Rebuilds a shipped model from the public sets in the folder that TBDESK_DATA names."""

import argparse
import itertools
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import keras

from tbdesk.domain.samples import case_of
from tbdesk.domain.thresholds import Bands, fit_thresholds
from tbdesk.imaging.discovery import Finder
from tbdesk.imaging.reading import read
from tbdesk.imaging.volume import Volume
from tbdesk.jobs.progress import ProgressBars, Reporter
from tbdesk.models.bundle import Bundle, write_bundle
from tbdesk.models.catalogue import DEFAULTS, INSPECTOR, SHIPPED, Catalogue
from tbdesk.models.lungs import LungFinder
from tbdesk.training import backbones, deep, inspector_task, recipes
from tbdesk.training.bench import Bench
from tbdesk.training.examples import NOT_CHEST_KINDS, Example, not_chest, public_set
from tbdesk.training.films import TrainingFilm, in_parallel, opinions
from tbdesk.training.job import thresholds_for
from tbdesk.training.networks import inspector
from tbdesk.training.svm import train_svm

TB_NETWORKS = {"tb-cnn": recipes.TB_CNN, "tb-transformer": recipes.TB_TRANSFORMER}
TB_SVM = "tb-svm"
_TRAINING_SETS = ("shenzhen", "tbx11k", "rsna")


class Shipyard:
    def __init__(self, data: Path, runs: Path, precision: str = "") -> None:
        self._data, self._runs, self._precision = data, runs, precision
        self._reporter = Reporter(ProgressBars())

    def lungs(self) -> None:
        films = [example.ready(None) for example in public_set(self._data, "shenzhen", "train") if example.mask]
        self._network("lungs", DEFAULTS["lungs"], recipes.LUNGS, films)

    def inspector(self) -> None:
        """Also leaves among the runs one inspector for each kind of picture, trained without that kind."""
        recipe, data, runs = recipes.INSPECTOR, self._data, self._runs
        keras.utils.set_random_seed(recipe.seed)
        backbone = inspector.features(recipe.input_px, backbones.load("dinov2"))
        films = self._examples(_TRAINING_SETS, "train") + public_set(data, "kermany", "train")[::16]
        others = {kind: not_chest(data, kind) for kind in NOT_CHEST_KINDS}
        scans = [scan for source in Finder().find([data / "ct"]) if isinstance(scan := read(source), Volume)]
        groups = inspector_task.gather(backbone, films, others, scans, _lung_finder(), recipe)
        inspector_task.train(backbone, groups, recipe, runs / "inspector.npz", SHIPPED / INSPECTOR)
        for kind in NOT_CHEST_KINDS:
            without = {name: group for name, group in groups.items() if name != kind}
            inspector_task.train(backbone, without, recipe, runs / f"without-{kind}.npz", runs / f"without-{kind}")

    def tb_network(self, name: str) -> None:
        examples = [
            example
            for example in self._examples(_TRAINING_SETS, "train")
            if example.boxes or example.label in ("normal", "tb")
        ]
        # RSNA's normal films count double: they are the only normal films from a second hospital.
        chances = [
            {"shenzhen": 1.0, "tbx11k": 0.6, "rsna": 0.6 if example.label == "normal" else 0.3}[example.source]
            for example in examples
        ]
        self._network("tb", name, TB_NETWORKS[name], self._ready(examples), chances)

    def tb_default(self) -> None:
        """Builds the ensemble and the SVM on the two networks, and fits every TB model's thresholds."""
        networks = [Bundle.open(SHIPPED / name) for name in TB_NETWORKS]
        recipe = asdict(recipes.Recipe(method="ensemble", members="+".join(TB_NETWORKS)))
        ensemble = write_bundle(SHIPPED / DEFAULTS["tb"], "tb", "ensemble", recipe, {}, networks, share_members=True)
        # Shenzhen is the only set with both classes, so the only one that cannot teach the SVM its source.
        films, bench = self._ready(public_set(self._data, "shenzhen", "train")), self._bench("tb")
        bench.groups = {film: film.sample.patient for film in films}
        machine = train_svm(bench.base_of(recipes.TB_SVM), recipes.TB_SVM, films, SHIPPED / TB_SVM, bench)

        examples = [
            example
            for example in self._examples((*_TRAINING_SETS, "montgomery"), "validation", "test")
            if example.label in ("normal", "tb")
        ]
        films = self._ready(examples)
        rows = [
            {ensemble.name: opinion.score, **opinion.members} for opinion in opinions(ensemble, films, self._reporter)
        ]
        for row, opinion in zip(rows, opinions(machine, films, self._reporter), strict=True):
            row[machine.name] = opinion.score
        for bundle in (*networks, ensemble, machine):
            tb: dict[str, list[float]] = {}
            normal: list[float] = []
            for example, row in zip(examples, rows, strict=True):
                (tb.setdefault(example.source, []) if example.label == "tb" else normal).append(row[bundle.name])
            thresholds = fit_thresholds(tb.values(), normal)
            bundle.saved(thresholds=thresholds, bands=Bands.counted(thresholds, itertools.chain(*tb.values()), normal))

    def pneumonia(self) -> None:
        bundle = self._network(
            "pneumonia",
            DEFAULTS["pneumonia"],
            recipes.PNEUMONIA,
            self._ready(public_set(self._data, "kermany", "train")),
        )
        films = self._ready(public_set(self._data, "kermany", "validation"))
        cases = [
            case_of(film.sample, opinion.score)
            for film, opinion in zip(films, opinions(bundle, films, self._reporter), strict=True)
        ]
        bundle.saved(thresholds=thresholds_for("pneumonia", cases))

    def _network(
        self,
        task: str,
        name: str,
        recipe: recipes.Recipe,
        films: Sequence[TrainingFilm],
        chances: Sequence[float] | None = None,
    ) -> Bundle:
        bundle = deep.train_network(
            recipe, films, SHIPPED / name, self._bench(task), chances, self._runs / f"{name}.npz"
        )
        bundle.save_trained_on(film.sample.study_id for film in films)
        return bundle

    def _bench(self, task: str) -> Bench:
        return Bench(task, Catalogue(), self._reporter, precision=self._precision)

    def _examples(self, sources: Sequence[str], *parts: str) -> list[Example]:
        return [example for source in sources for example in public_set(self._data, source, *parts)]

    def _ready(self, examples: Sequence[Example]) -> list[TrainingFilm]:
        return list(
            in_parallel(
                _lung_finder, lambda finder, example: example.ready(finder), examples, self._reporter, "Reading films"
            )
        )


def _lung_finder() -> LungFinder:
    return LungFinder(Bundle.open(SHIPPED / DEFAULTS["lungs"]))


def main() -> None:
    builders = {
        "lungs": Shipyard.lungs,
        INSPECTOR: Shipyard.inspector,
        "tb-default": Shipyard.tb_default,
        "pneumonia-default": Shipyard.pneumonia,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=[*builders, *TB_NETWORKS])
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="checkpoints; a run goes on from its own")
    parser.add_argument("--precision", choices=["float32", "mixed_bfloat16"], default="")
    arguments = parser.parse_args()
    if "TBDESK_DATA" not in os.environ:
        parser.error("set TBDESK_DATA to the folder of public data")
    yard = Shipyard(Path(os.environ["TBDESK_DATA"]), arguments.runs, arguments.precision)
    if arguments.name in TB_NETWORKS:
        yard.tb_network(arguments.name)
    else:
        builders[arguments.name](yard)


if __name__ == "__main__":
    main()
