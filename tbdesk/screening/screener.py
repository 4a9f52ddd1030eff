"""One study in, one result out."""

import contextlib
import functools

import cv2
import numpy as np

from tbdesk.domain.annotations import MASK
from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.language import Message
from tbdesk.domain.results import MemberScore, NotScreened, Screened
from tbdesk.domain.study import Source
from tbdesk.domain.tasks import TASKS, Input
from tbdesk.imaging.film import Film
from tbdesk.imaging.findings import Findings, Overlays, failure
from tbdesk.imaging.geometry import Box, Overlay, resized
from tbdesk.imaging.masks import CORRECTED, DrawnMasks, unpack_mask
from tbdesk.imaging.preparation import WORKING_PX, Prepared
from tbdesk.imaging.reading import Image, Stack, read
from tbdesk.imaging.volume import Volume
from tbdesk.models.bundle import Bundle
from tbdesk.models.catalogue import ModelSet, is_shipped, thresholds_of
from tbdesk.models.chest import Chest, OrganMapper
from tbdesk.models.classifiers import Opinion, load_classifier
from tbdesk.models.inspector import Inspector, pose_notes
from tbdesk.models.lungs import MASK_PX, LungFinder, Lungs
from tbdesk.models.mappers import load_mapper
from tbdesk.models.shared_graphs import SharedGraphs
from tbdesk.models.visibility import visibility_doubts
from tbdesk.screening.analysers import ANALYSERS
from tbdesk.screening.examination import Examination
from tbdesk.screening.framing import Framer
from tbdesk.screening.modality import ModalityCheck
from tbdesk.screening.overlays import affected_share, heatmap_of_findings, heatmap_of_model
from tbdesk.screening.retake import retake_advice

MIRRORED = Message("The heart lies on the wrong side, so the picture may be mirrored: check right and left")


class Locator:
    """Sets a film upright and finds its lungs, for screening and for training alike."""

    def __init__(self, models: ModelSet) -> None:
        self._lungs = LungFinder(models.lungs)
        self._framer = Framer(Inspector(models.inspector), self._lungs)

    def locate(self, film: Film, drawn_mask: np.ndarray | None) -> tuple[Prepared, Lungs]:
        prepared = self._framer.upright(film)
        if drawn_mask is None:
            lungs = self._lungs.find(prepared.picture)
        else:
            lungs = Lungs.from_shares(resized(prepared.from_film_grid(drawn_mask > 0), MASK_PX), Box())
        if not lungs.count:
            raise UnusableImage(
                Message("The lungs were not found")
                if drawn_mask is None
                else Message("The corrected lung mask is empty")
            )
        return prepared, lungs


class FilmScreener:
    def __init__(self, models: ModelSet) -> None:
        self._models = models
        self._locator = Locator(models)
        self._hash = models.tb.hash
        graphs = SharedGraphs()
        self._tb = load_classifier(models.tb, graphs.open)
        self._mapper = load_mapper(models.findings, graphs.open)
        self._organs = OrganMapper(models.anatomy)
        self._analysers = [analyser(models) for analyser in ANALYSERS]
        self._uppers = {
            member.name: member.thresholds.upper for member in models.tb.member_bundles() if member.thresholds
        }

    def screen(self, film: Film, drawn_mask: np.ndarray | None = None, age: float | None = None) -> Findings:
        prepared, lungs = self._locator.locate(film, drawn_mask)
        picture, crop, thresholds = prepared.picture, lungs.crop, thresholds_of(self._models.tb)
        tb, maps = self._tb.assess(picture, crop), self._mapper.maps(picture, crop)
        chest = Chest.seen_in(self._organs.maps(picture, crop), lungs)
        examination = Examination(film, age, prepared, crop, maps, chest)
        findings = tuple(finding for analyser in self._analysers for finding in analyser.analyse(examination))
        mask = self._lung_mask(examination, lungs, is_drawn=drawn_mask is not None)
        notes = [*prepared.notes, *pose_notes(prepared.pose)]
        if drawn_mask is not None:
            notes.append(CORRECTED)
        if chest.seems_mirrored:
            notes.append(MIRRORED)
        has_finding = any(finding.regions for finding in findings)
        hidden = visibility_doubts(picture, lungs, has_finding)
        is_misshapen = has_finding or bool(hidden) or tb.score >= thresholds.upper
        result = Screened(
            tb.score,
            self._models.tb.name,
            self._hash,
            thresholds,
            tuple(MemberScore(name, score, self._uppers[name]) for name, score in tb.members.items()),
            notes=tuple(notes),
            doubts=(*prepared.doubts, *hidden),
            findings=findings,
            heart=examination.heart_ratio,
            affected_share=affected_share(findings, mask),
            retake=retake_advice(picture, lungs, is_misshapen),
        )
        return Findings(result, Overlays(film.pixels.shape, mask, self._heatmap(examination, tb)))

    def _heatmap(self, examination: Examination, tb: Opinion) -> Overlay | None:
        """A clinic's model shows what it saw itself, or nothing if it judges the film as a whole."""
        if is_shipped(self._models.tb):
            return heatmap_of_findings(examination)
        return None if tb.lesion_logits is None else heatmap_of_model(examination, tb.lesion_logits)

    def _lung_mask(self, examination: Examination, located: Lungs, is_drawn: bool) -> Overlay:
        """A person's mask or a clinic's model comes first. The anatomy's mask keeps more of a diseased lung."""
        if is_drawn or not is_shipped(self._models.lungs) or not examination.chest.has_both_lungs:
            return examination.prepared.overlay(located.shares, located.box)
        return examination.prepared.overlay(examination.chest.lung_shares, examination.crop)


def try_out(bundle: Bundle) -> None:
    """Runs a model once on noise, to see that it is one."""
    picture = np.random.default_rng(0).random((WORKING_PX, WORKING_PX), np.float32)
    task = TASKS[bundle.task]
    if task.learns_masks:
        LungFinder(bundle).find(picture)
    elif task.input is Input.PICTURE:
        ModalityCheck(bundle).guess(Film(picture))
    elif task.reads_scans:
        from tbdesk.screening.scans import try_out_on_a_phantom  # SciPy is slow to load.

        try_out_on_a_phantom(bundle)
    elif load_classifier(bundle).assess(picture, Box()).members:
        for member in bundle.member_bundles():
            thresholds_of(member)


def screen(source: Source, models: ModelSet, drawn: DrawnMasks, ct_mask_path: str = "") -> Findings:
    modality, image = source.header.modality, None
    try:
        image = read(source)
        if source.problem:
            raise UnusableImage(source.problem)
        if modality == "mr":
            raise UnusableImage(Message("An MR scan; tbdesk screens chest films and chest CT"))
        if isinstance(image, Stack):
            raise UnusableImage(image.why)
        if isinstance(image, Film):
            return _film_screener(models).screen(
                image, unpack_mask(drawn[MASK]) if MASK in drawn else None, source.header.age
            )
        from tbdesk.screening.scans import screen_scan  # SciPy is slow to load.

        modality = modality or ("ct" if image.is_hu else "other")
        return screen_scan(image, source.header, models, drawn, ct_mask_path)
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


@functools.lru_cache(maxsize=1)
def _film_screener(models: ModelSet) -> FilmScreener:
    cv2.setNumThreads(1)  # Each core has a screener of its own.
    return FilmScreener(models)
