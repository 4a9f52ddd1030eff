"""Rebuilds a shipped model from the public sets in the folder that TBDESK_DATA names."""

import argparse
import itertools
import json
import os
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from tbdesk.domain.files import write_whole
from tbdesk.domain.tasks import LUNGS, MODALITY, PNEUMONIA, TB, Task
from tbdesk.domain.thresholds import Bands, fit_thresholds, logit
from tbdesk.imaging.discovery import Finder
from tbdesk.imaging.reading import read
from tbdesk.imaging.volume import Volume
from tbdesk.jobs.progress import ProgressBars, Reporter
from tbdesk.models.bundle import MANIFEST, MEMBERS, Bundle, write_bundle
from tbdesk.models.catalogue import INSPECTOR, SHIPPED
from tbdesk.models.classifiers import Classifier, load_classifier
from tbdesk.models.graph import sigmoid
from tbdesk.models.lungs import LungFinder
from tbdesk.models.maps import Mapper, finding_logit
from tbdesk.models.shared_graphs import SharedGraphs
from tbdesk.screening.modality import PictureReader
from tbdesk.selftest.checks import EXPECTED, model_outputs
from tbdesk.training import backbones, building
from tbdesk.training.context import TrainingContext
from tbdesk.training.data.example import Example
from tbdesk.training.data.parallel import in_parallel
from tbdesk.training.methods import cross_validation, svm
from tbdesk.training.methods.holding_out import thresholds_for
from tbdesk.training.named_recipes import FILM_CNN, MODALITY_SVM
from tbdesk.training.predicting import predict
from tbdesk.training.recipes import EnsembleRecipe, NetworkRecipe, SvmRecipe
from tools.findings.augmenting import Drawer
from tools.findings.features import read_features, write_features
from tools.findings.films import DescribedFilm, described_films
from tools.findings.thresholds import fit_findings
from tools.public_sets import NOT_CHEST_KINDS, PublicFilm, not_chest, public_set

LUNGS_RECIPE = NetworkRecipe("unet", 224, steps=2200, rate=3e-3, pretrained=False)
INSPECTOR_RECIPE = NetworkRecipe("inspector", 112, steps=2500, batch=128, rate=2e-3, weight_decay=0.3)
PNEUMONIA_RECIPE = replace(FILM_CNN, steps=2000, seed=1, at_once=0)
# An RBF score falls again far from its training films, which is where the sickest lie.
TB_SVM_RECIPE = SvmRecipe(base="tb-cnn", kernel="linear")
TB_NETWORKS, TB_SVM = ("tb-cnn", "tb-transformer"), "tb-svm"
_ROUNDING_LOGITS = 0.07  # Or another processor's rounding could put the film that set the threshold under it.
FINDINGS = "findings"
_LEFT_OUT = ("montgomery", "sakha")
_TRAINING_SETS = ("shenzhen", "tbx11k", "rsna")


class ModelBuilder:
    def __init__(self, data: Path, runs: Path, precision: str = "") -> None:
        self._data, self._runs, self._precision = data, runs, precision
        self._reporter = Reporter(ProgressBars())

    def lungs(self) -> None:
        films = [film.ready(None) for film in public_set(self._data, "shenzhen", "train") if film.mask]
        self._network(LUNGS, SHIPPED / LUNGS.default_model, LUNGS_RECIPE, films)

    def inspector(self) -> None:
        """Also leaves among the runs one inspector for each kind of picture, trained without that kind."""
        import keras  # Slow to load, as are the next two.

        from tbdesk.training.networks import inspector
        from tools import inspection

        recipe, data, runs = INSPECTOR_RECIPE, self._data, self._runs
        keras.utils.set_random_seed(recipe.seed)
        backbone = inspector.features(recipe.input_px, backbones.load("dinov2"))
        films = self._films(_TRAINING_SETS, "train") + public_set(data, "kermany", "train")[::16]
        others = {kind: not_chest(data, kind) for kind in NOT_CHEST_KINDS}
        scans = [scan for source in Finder().find([data / "ct"]) if isinstance(scan := read(source), Volume)]
        groups = inspection.gather(backbone, films, others, scans, _lung_finder(), recipe)
        inspection.train(backbone, groups, recipe, runs / "inspector.npz", SHIPPED / INSPECTOR)
        for kind in NOT_CHEST_KINDS:
            without = {name: group for name, group in groups.items() if name != kind}
            inspection.train(backbone, without, recipe, runs / f"without-{kind}.npz", runs / f"without-{kind}")

    def tb_default(self) -> None:
        """Builds the ensemble and the SVM on the two networks."""
        networks, recipe = _tb_networks(), asdict(EnsembleRecipe("+".join(TB_NETWORKS)))
        write_bundle(SHIPPED / TB.default_model, TB.name, "ensemble", recipe, {}, networks, shared=networks)
        # Shenzhen is the only set with both classes, so the only one that cannot teach the SVM its source.
        films, context = self._ready(public_set(self._data, "shenzhen", "train")), self._context(TB)
        svm.train_on_films(context.base(TB_SVM_RECIPE.base), TB_SVM_RECIPE, films, SHIPPED / TB_SVM, context)

    def findings(self) -> None:
        from tools.findings import building  # It loads Keras.

        networks, path = _tb_networks()[::-1], self._runs / "features.npz"
        if not path.exists():
            self._runs.mkdir(parents=True, exist_ok=True)
            films = [film for film in self._described((*_TRAINING_SETS, "nih", "wingspan")) if film.part == "train"]
            write_features(Drawer(self._data, films, _lung_finder()), networks, path, self._reporter)
        building.train(read_features(path), networks, SHIPPED / FINDINGS, self._runs / "findings.npz", self._reporter)

    def anatomy(self) -> None:
        from tools.findings import anatomy  # It loads Keras.

        described = [film for film in self._described(("wingspan", "shenzhen", "nih")) if film.part == "train"]
        films = [film for film in described if film.mask or film.label == "normal"]
        for child in public_set(self._data, "kermany", "train")[::4]:
            if child.label == "normal":
                films.append(DescribedFilm(str(child.path), "kermany", "train", "normal"))

        def load() -> tuple[LungFinder, Mapper]:
            return _lung_finder(), Mapper(Bundle.open(SHIPPED / FINDINGS))

        found = in_parallel(
            load, lambda models, film: anatomy.labelled(self._data, film, *models), films, self._reporter, "Labelling"
        )
        usable = [(film.source, *each) for film, each in zip(films, found, strict=True) if each]
        print(Counter(source for source, *_ in usable))
        lungs = Bundle.open(SHIPPED / LUNGS.default_model)
        anatomy.train(usable, lungs, SHIPPED / "anatomy", self._runs / "anatomy.npz", self._reporter)

    def thresholds(self) -> None:
        """Fits every TB model's thresholds, and each finding's, on the held-out films."""
        films = [film for film in self._described((*_TRAINING_SETS, *_LEFT_OUT, "nih")) if film.part != "train"]
        bundles = [Bundle.open(SHIPPED / name) for name in (*TB_NETWORKS, TB.default_model, TB_SVM)]
        findings = Bundle.open(SHIPPED / FINDINGS)

        def load() -> tuple[LungFinder, list[Classifier], Mapper]:
            graphs = SharedGraphs()
            return (
                _lung_finder(),
                [load_classifier(each, graphs.open) for each in bundles],
                Mapper(findings, graphs.open),
            )

        def score(
            models: tuple[LungFinder, list[Classifier], Mapper], film: DescribedFilm
        ) -> tuple[list[float], dict[str, float]]:
            finder, classifiers, mapper = models
            picture = film.prepared(self._data).picture
            crop = finder.find(picture).crop
            logits = {kind: finding_logit(each) for kind, each in mapper.maps(picture, crop).items()}
            return [classifier.assess(picture, crop).score for classifier in classifiers], logits

        scores, logits = zip(*in_parallel(load, score, films, self._reporter, "Scoring"), strict=True)
        findings.saved(findings=fit_findings(films, logits))
        for bundle, own in zip(bundles, zip(*scores, strict=True), strict=True):
            _save_tb_thresholds(bundle, films, own)

    def pneumonia(
        self, recipe: NetworkRecipe = PNEUMONIA_RECIPE, folder: Path = SHIPPED / PNEUMONIA.default_model
    ) -> None:
        bundle = self._network(PNEUMONIA, folder, recipe, self._ready(public_set(self._data, "kermany", "train")))
        films = self._ready(public_set(self._data, "kermany", "validation"))
        bundle.saved(thresholds=thresholds_for(PNEUMONIA, predict(bundle, films, self._context(PNEUMONIA))))

    def modality(self) -> None:
        from tools import modality  # It loads Keras.

        folder, base = SHIPPED / MODALITY.default_model, Bundle.open(SHIPPED / MODALITY_SVM.base)
        films = self._films(_TRAINING_SETS, "train")[::8] + public_set(self._data, "kermany", "train")[::150]
        examples = list(modality.gather(self._data, films, PictureReader(asdict(MODALITY_SVM), base)))
        shutil.rmtree(folder / MEMBERS, ignore_errors=True)
        print(cross_validation.train(MODALITY_SVM, examples, 0, folder, self._context(MODALITY), base)[1].combined)

    def expected(self) -> None:
        """Writes the self-test's reference answers."""
        bundles = [Bundle.open(manifest.parent) for manifest in sorted(SHIPPED.glob(f"*/{MANIFEST}"))]
        answers = {
            bundle.name: {"hash": bundle.hash, "outputs": [round(value, 3) for value in model_outputs(bundle)]}
            for bundle in bundles
        }
        write_whole(SHIPPED / EXPECTED, f"{json.dumps(answers, indent=2)}\n".encode())

    def _network(self, task: Task, folder: Path, recipe: NetworkRecipe, films: Sequence[Example]) -> Bundle:
        """It is trained among the runs, so that its checkpoint lies there."""
        bundle = building.build(recipe, films, self._runs / folder.name, self._context(task))
        bundle.save_trained_on(film.study_id for film in films)
        if folder == bundle.folder:
            return bundle
        return Bundle.open(shutil.copytree(bundle.folder, folder, dirs_exist_ok=True))

    def _context(self, task: Task) -> TrainingContext:
        return TrainingContext(task, reporter=self._reporter, precision=self._precision)

    def _films(self, sources: Sequence[str], *parts: str) -> list[PublicFilm]:
        return [film for source in sources for film in public_set(self._data, source, *parts)]

    def _described(self, sources: Sequence[str]) -> list[DescribedFilm]:
        return [film for source in sources for film in described_films(self._data, source)]

    def _ready(self, films: Sequence[PublicFilm]) -> list[Example]:
        def ready(finder: LungFinder, film: PublicFilm) -> Example:
            return film.ready(finder)

        return list(in_parallel(_lung_finder, ready, films, self._reporter, "Reading films"))


def _save_tb_thresholds(bundle: Bundle, films: Sequence[DescribedFilm], scores: Sequence[float]) -> None:
    tb: dict[str, list[float]] = {}
    normal: list[float] = []
    for film, score in zip(films, scores, strict=True):
        # NIH has no TB labels.
        if film.label in TB.classes and film.source != "nih":
            (tb.setdefault(film.source, []) if film.label == "tb" else normal).append(score)
    thresholds = fit_thresholds(tb.values(), normal)
    rule_out = float(sigmoid(np.array(logit(thresholds.rule_out or 0) - _ROUNDING_LOGITS)))
    thresholds = replace(thresholds, rule_out=rule_out)
    bundle.saved(thresholds=thresholds, bands=Bands.counted(thresholds, itertools.chain(*tb.values()), normal))


def _tb_networks() -> list[Bundle]:
    return [Bundle.open(SHIPPED / name) for name in TB_NETWORKS]


def _lung_finder() -> LungFinder:
    return LungFinder(Bundle.open(SHIPPED / LUNGS.default_model))


def main() -> None:
    builders = {
        "lungs": ModelBuilder.lungs,
        INSPECTOR: ModelBuilder.inspector,
        "tb-default": ModelBuilder.tb_default,
        "pneumonia-default": ModelBuilder.pneumonia,
        "modality-default": ModelBuilder.modality,
        FINDINGS: ModelBuilder.findings,
        "anatomy": ModelBuilder.anatomy,
        "thresholds": ModelBuilder.thresholds,
        "expected": ModelBuilder.expected,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=builders)
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="checkpoints; a run goes on from its own")
    parser.add_argument("--precision", choices=["float32", "mixed_bfloat16"], default="")
    arguments = parser.parse_args()
    if "TBDESK_DATA" not in os.environ:
        parser.error("set TBDESK_DATA to the folder of public data")
    builders[arguments.name](ModelBuilder(Path(os.environ["TBDESK_DATA"]), arguments.runs, arguments.precision))


if __name__ == "__main__":
    main()
