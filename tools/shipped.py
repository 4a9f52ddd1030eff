"""Rebuilds a shipped model from the public sets in the folder that TBDESK_DATA names."""

import argparse
import itertools
import json
import os
import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import keras
import numpy as np

from tbdesk.domain.files import write_whole
from tbdesk.domain.samples import case_of
from tbdesk.domain.thresholds import Bands, fit_thresholds, logit
from tbdesk.imaging.discovery import Finder
from tbdesk.imaging.geometry import Overlay
from tbdesk.imaging.reading import read
from tbdesk.imaging.volume import Volume
from tbdesk.jobs.progress import ProgressBars, Reporter
from tbdesk.models.bundle import MANIFEST, MEMBERS, Bundle, write_bundle
from tbdesk.models.catalogue import DEFAULTS, INSPECTOR, SHIPPED, Catalogue
from tbdesk.models.graph import sigmoid
from tbdesk.models.lungs import LungFinder
from tbdesk.reports.folded_text import describe_classes
from tbdesk.screening.modality import PictureReader
from tbdesk.selftest.checks import EXPECTED, model_outputs
from tbdesk.training import backbones, deep, inspector_task, modality_task, recipes
from tbdesk.training.bench import Bench
from tbdesk.training.examples import NOT_CHEST_KINDS, Example, not_chest, public_set
from tbdesk.training.films import TrainingFilm, in_parallel, opinions
from tbdesk.training.folding import train_folded
from tbdesk.training.job import thresholds_for
from tbdesk.training.networks import inspector
from tbdesk.training.svm import train_svm

TB_NETWORKS = {"tb-cnn": recipes.TB_CNN, "tb-transformer": recipes.TB_TRANSFORMER}
# A second round starts from the first's weights, and learns from the ensemble of the first's networks too.
SECOND_ROUND = {
    "tb-cnn": replace(recipes.TB_CNN, tone="even-bands", backbone_rate=3e-4, rate=5e-4, seed=1),
    "tb-transformer": replace(recipes.TB_TRANSFORMER, steps=800, backbone_rate=1.5e-5, rate=5e-4, seed=2),
}
TB_SVM = "tb-svm"
_ROUNDING_LOGITS = 0.07  # Or another processor's rounding could put the film that set the threshold under it.
_GUIDE_PX = 128
_TRAINING_SETS = ("shenzhen", "tbx11k", "rsna")


class Shipyard:
    def __init__(self, data: Path, runs: Path, precision: str = "") -> None:
        self._data, self._runs, self._precision = data, runs, precision
        self._reporter = Reporter(ProgressBars())
        self._chances: dict[str, float] = {}

    def lungs(self) -> None:
        films = [example.ready(None) for example in public_set(self._data, "shenzhen", "train") if example.mask]
        self._network("lungs", SHIPPED / DEFAULTS["lungs"], recipes.LUNGS, films)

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
            if example.boxes or example.label in ("normal", "tb", "other_abnormal")
        ]
        films = self._ready(examples)
        for example, film in zip(examples, films, strict=True):
            # RSNA's normal films count double: they are the only normal films from a second hospital.
            rsna = 0.6 if example.label == "normal" else 0.3
            self._chances[film.sample.study_id] = {"shenzhen": 1.0, "tbx11k": 0.6, "rsna": rsna}[example.source]
        first = {each: self._first_round(each, films) for each in TB_NETWORKS}
        guided = self._guided(films, list(first.values()))
        self._network("tb", SHIPPED / name, SECOND_ROUND[name], guided, first[name])

    def _first_round(self, name: str, films: Sequence[TrainingFilm]) -> Bundle:
        if ((folder := self._runs / "first" / name) / MANIFEST).exists():
            return Bundle.open(folder)
        return self._network("tb", folder, TB_NETWORKS[name], [f for f in films if f.has_class or f.sample.lesions])

    def _guided(self, films: Sequence[TrainingFilm], teachers: Sequence[Bundle]) -> list[TrainingFilm]:
        """TB films that have no boxes get the teachers' map of where the disease is."""
        unboxed = [film for film in films if film.sample.label == "tb" and not film.sample.lesions]
        maps = [[seen.lesion_logits for seen in opinions(teacher, unboxed, self._reporter)] for teacher in teachers]
        guides = {
            film: Overlay(np.rint(255 * shares).astype(np.uint8), film.crop).on_grid((_GUIDE_PX, _GUIDE_PX))
            for film, shares in zip(unboxed, sigmoid(np.array(maps).mean(axis=0)), strict=True)
        }
        return [replace(film, guide=guides[film] / np.float32(255)) if film in guides else film for film in films]

    def tb_default(self) -> None:
        """Builds the ensemble and the SVM on the two networks, and fits every TB model's thresholds."""
        networks = [Bundle.open(SHIPPED / name) for name in TB_NETWORKS]
        recipe = asdict(recipes.Recipe(method="ensemble", members="+".join(TB_NETWORKS)))
        ensemble = write_bundle(SHIPPED / DEFAULTS["tb"], "tb", "ensemble", recipe, {}, networks, shared=networks)
        # Shenzhen is the only set with both classes, so the only one that cannot teach the SVM its source.
        films, bench = self._ready(public_set(self._data, "shenzhen", "train")), self._bench("tb")
        bench.groups = {film: film.sample.patient for film in films}
        machine = train_svm(bench.base_of(recipes.TB_SVM), recipes.TB_SVM, films, SHIPPED / TB_SVM, bench)

        examples = [
            example
            for example in self._examples((*_TRAINING_SETS, "montgomery"), "validation", "test")
            if example.label in ("normal", "tb")
        ]
        films = self._ready(examples, is_exact=True)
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
            rule_out = float(sigmoid(np.array(logit(thresholds.rule_out or 0) - _ROUNDING_LOGITS)))
            thresholds = replace(thresholds, rule_out=rule_out)
            bundle.saved(thresholds=thresholds, bands=Bands.counted(thresholds, itertools.chain(*tb.values()), normal))

    def pneumonia(
        self, recipe: recipes.Recipe = recipes.PNEUMONIA, folder: Path = SHIPPED / DEFAULTS["pneumonia"]
    ) -> None:
        bundle = self._network("pneumonia", folder, recipe, self._ready(public_set(self._data, "kermany", "train")))
        films = self._ready(public_set(self._data, "kermany", "validation"))
        cases = [
            case_of(film.sample, opinion.score)
            for film, opinion in zip(films, opinions(bundle, films, self._reporter), strict=True)
        ]
        bundle.saved(thresholds=thresholds_for("pneumonia", cases))

    def modality(self) -> None:
        recipe, folder = recipes.MODALITY, SHIPPED / DEFAULTS["modality"]
        base = Bundle.open(SHIPPED / recipe.base)
        films = self._examples(_TRAINING_SETS, "train")[::8] + public_set(self._data, "kermany", "train")[::150]
        pupils = list(modality_task.gather(self._data, films, PictureReader(asdict(recipe), base)))
        shutil.rmtree(folder / MEMBERS, ignore_errors=True)
        print(describe_classes(train_folded(recipe, pupils, 0, folder, self._bench("modality"), base)[1]["combined"]))

    def expected(self) -> None:
        """The self-test's reference answers."""
        bundles = [Bundle.open(manifest.parent) for manifest in sorted(SHIPPED.glob(f"*/{MANIFEST}"))]
        answers = {
            bundle.name: {"hash": bundle.hash, "outputs": [round(value, 3) for value in model_outputs(bundle)]}
            for bundle in bundles
        }
        write_whole(SHIPPED / EXPECTED, f"{json.dumps(answers, indent=2)}\n".encode())

    def _network(
        self,
        task: str,
        folder: Path,
        recipe: recipes.Recipe,
        films: Sequence[TrainingFilm],
        start: Bundle | None = None,
    ) -> Bundle:
        chances = [self._chances[film.sample.study_id] for film in films] if task == "tb" else None
        checkpoint = self._runs / f"{folder.name}{'-second' * bool(start)}.npz"
        bundle = deep.train_network(recipe, films, folder, self._bench(task), chances, checkpoint, start)
        bundle.save_trained_on(film.sample.study_id for film in films)
        return bundle

    def _bench(self, task: str) -> Bench:
        return Bench(task, Catalogue(), self._reporter, precision=self._precision)

    def _examples(self, sources: Sequence[str], *parts: str) -> list[Example]:
        return [example for source in sources for example in public_set(self._data, source, *parts)]

    def _ready(self, examples: Sequence[Example], is_exact: bool = False) -> list[TrainingFilm]:
        return list(
            in_parallel(
                _lung_finder,
                lambda finder, example: example.ready(finder, is_exact),
                examples,
                self._reporter,
                "Reading films",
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
        "modality-default": Shipyard.modality,
        "expected": Shipyard.expected,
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
