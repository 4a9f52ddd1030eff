"""One study in, one result out."""

import contextlib
import functools

import cv2
import numpy as np

from tbdesk.domain.annotations import FOLDED_TASKS, LUNGS_TASK, MASK
from tbdesk.domain.errors import DamagedModel, UnusableImage
from tbdesk.domain.findings import Finding
from tbdesk.domain.results import MemberScore, NotScreened, Screened, is_pneumonia_age
from tbdesk.domain.study import Source
from tbdesk.domain.thresholds import Thresholds
from tbdesk.imaging.film import Film
from tbdesk.imaging.findings import Findings, Overlays, failure
from tbdesk.imaging.geometry import Box, resized
from tbdesk.imaging.masks import CORRECTED, DrawnMasks, unpack_mask
from tbdesk.imaging.preparation import WORKING_PX, Prepared, prepare
from tbdesk.imaging.reading import Image, Stack, read
from tbdesk.imaging.volume import Volume
from tbdesk.models.bundle import Bundle
from tbdesk.models.catalogue import ModelSet
from tbdesk.models.classifiers import Classifier, load_classifier
from tbdesk.models.graph import sigmoid
from tbdesk.models.inspector import Inspector, pose_notes
from tbdesk.models.lungs import MASK_PX, LungFinder, Lungs
from tbdesk.models.visibility import visibility_doubts
from tbdesk.screening.modality import ModalityCheck


class Locator:
    """Sets a film upright and finds its lungs, for screening and for training alike."""

    def __init__(self, models: ModelSet) -> None:
        self._inspector = Inspector(models.inspector)
        self._lungs = LungFinder(models.lungs)

    def locate(self, film: Film, drawn_mask: np.ndarray | None) -> tuple[Prepared, Lungs]:
        prepared = self._inspector.upright(prepare(film))
        if drawn_mask is None:
            lungs = self._lungs.find(prepared.picture)
        else:
            lungs = Lungs.from_shares(resized(prepared.from_film_grid(drawn_mask > 0), MASK_PX), Box())
        if not lungs.count:
            raise UnusableImage(
                "The lungs were not found" if drawn_mask is None else "The corrected lung mask is empty"
            )
        return prepared, lungs


class FilmScreener:
    def __init__(self, models: ModelSet) -> None:
        self._models = models
        self._locator = Locator(models)
        self._tb = load_classifier(models.tb)
        self._hash = models.tb.hash
        self._uppers = {
            member.name: member.thresholds.upper for member in models.tb.member_bundles() if member.thresholds
        }

    def screen(self, film: Film, drawn_mask: np.ndarray | None = None, is_young_child: bool = False) -> Findings:
        prepared, lungs = self._locator.locate(film, drawn_mask)
        opinion, bundle = self._tb.assess(prepared.picture, lungs.crop), self._models.tb
        result = Screened(
            opinion.score,
            bundle.name,
            self._hash,
            _thresholds(bundle),
            tuple(MemberScore(name, score, self._uppers[name]) for name, score in opinion.members.items()),
            notes=pose_notes(prepared.pose) + (CORRECTED,) * (drawn_mask is not None),
            doubts=visibility_doubts(prepared.picture, lungs),
            findings=(self._judge_pneumonia(prepared.picture, lungs.crop),) if is_young_child else (),
        )
        heatmap = (
            None if opinion.lesion_logits is None else prepared.overlay(sigmoid(opinion.lesion_logits), lungs.crop)
        )
        return Findings(result, Overlays(film.pixels.shape, prepared.overlay(lungs.shares, lungs.box), heatmap))

    @functools.cached_property
    def _pneumonia(self) -> Classifier:
        return load_classifier(self._models.pneumonia)

    def _judge_pneumonia(self, picture: np.ndarray, crop: Box) -> Finding:
        bundle = self._models.pneumonia
        score = self._pneumonia.assess(picture, crop).score
        return Finding("pneumonia", score, _thresholds(bundle).upper, model=bundle.name)


def try_out(bundle: Bundle) -> None:
    """Runs a model once on noise, to see that it is one."""
    picture = np.random.default_rng(0).random((WORKING_PX, WORKING_PX), np.float32)
    if bundle.task == LUNGS_TASK:
        LungFinder(bundle).find(picture)
    elif bundle.task == "modality":
        ModalityCheck(bundle).guess(Film(picture))
    elif bundle.task in FOLDED_TASKS:
        from tbdesk.screening.scans import try_out_on_a_phantom  # SciPy is slow to load.

        try_out_on_a_phantom(bundle)
    elif load_classifier(bundle).assess(picture, Box()).members:
        for member in bundle.member_bundles():
            _thresholds(member)


def screen(source: Source, models: ModelSet, drawn: DrawnMasks, ct_mask_path: str = "") -> Findings:
    modality, image = source.header.modality, None
    try:
        image = read(source)
        if source.problem:
            raise UnusableImage(source.problem)
        if modality == "mr":
            raise UnusableImage("An MR scan; tbdesk screens chest films and chest CT")
        if isinstance(image, Stack):
            raise UnusableImage(image.why)
        if isinstance(image, Film):
            return _film_screener(models).screen(
                image, unpack_mask(drawn[MASK]) if MASK in drawn else None, is_pneumonia_age(source.header.age)
            )
        from tbdesk.screening.scans import screen_scan  # SciPy is slow to load.

        modality = modality or ("ct" if image.is_hu else "other")
        return Findings(screen_scan(image, source.header, models, drawn, ct_mask_path))
    except UnusableImage as error:
        return _with_modality(failure(error, modality), image, models)


def _with_modality(findings: Findings, image: Image | None, models: ModelSet) -> Findings:
    refusal = findings.result
    assert isinstance(refusal, NotScreened)
    if image is None or isinstance(image, Volume) or refusal.may_pass:
        return findings
    with contextlib.suppress(UnusableImage):  # The refusal stands, explained or not.
        return Findings(_modality_check(models).explained(refusal, image))
    return findings


@functools.cache
def _modality_check(models: ModelSet) -> ModalityCheck:
    return ModalityCheck(models.modality)


@functools.cache
def _film_screener(models: ModelSet) -> FilmScreener:
    cv2.setNumThreads(1)  # Each core has a screener of its own.
    return FilmScreener(models)


def _thresholds(bundle: Bundle) -> Thresholds:
    if bundle.thresholds is None:
        raise DamagedModel(f"The model {bundle.name} has no thresholds")
    return bundle.thresholds
