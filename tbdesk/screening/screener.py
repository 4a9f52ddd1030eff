"""One study in, one result out."""

import functools

import cv2
import numpy as np

from tbdesk.domain.annotations import MASK
from tbdesk.domain.errors import DamagedModel, UnusableImage
from tbdesk.domain.results import Measured, MemberScore, Screened
from tbdesk.domain.study import Source
from tbdesk.domain.thresholds import Thresholds
from tbdesk.imaging.film import Film
from tbdesk.imaging.findings import Findings, Overlays, failure
from tbdesk.imaging.geometry import Box, resized
from tbdesk.imaging.masks import DrawnMasks, ct_mask, unpack_mask
from tbdesk.imaging.preparation import prepare
from tbdesk.imaging.reading import Stack, read
from tbdesk.imaging.volume import Volume
from tbdesk.models.bundle import Bundle
from tbdesk.models.catalogue import ModelSet
from tbdesk.models.graph import sigmoid
from tbdesk.models.inspector import Inspector, pose_notes
from tbdesk.models.lungs import MASK_PX, LungFinder, Lungs
from tbdesk.models.tb import load_tb_model


class FilmScreener:
    def __init__(self, models: ModelSet) -> None:
        self._bundle = models.tb
        self._inspector = Inspector(models.inspector)
        self._lungs = LungFinder(models.lungs)
        self._tb = load_tb_model(models.tb)
        self._thresholds = _thresholds(models.tb)
        self._uppers = {member.name: _thresholds(member).upper for member in models.tb.member_bundles()}

    def screen(self, film: Film, drawn_mask: np.ndarray | None = None) -> Findings:
        prepared = self._inspector.upright(prepare(film))
        notes = pose_notes(prepared.pose)
        if drawn_mask is None:
            lungs = self._lungs.find(prepared.picture)
        else:
            lungs = Lungs.from_shares(resized(prepared.from_film_grid(drawn_mask > 0), MASK_PX), Box())
            notes += ("The corrected lung mask was used",)
        if not lungs.count:
            raise UnusableImage(
                "The lungs were not found" if drawn_mask is None else "The corrected lung mask is empty"
            )
        opinion = self._tb.assess(prepared.picture, lungs.crop)
        members = tuple(MemberScore(name, score, self._uppers[name]) for name, score in opinion.members.items())
        doubts = ("Only one lung shows clearly",) if lungs.count == 1 else ()
        result = Screened(opinion.score, self._bundle.name, self._bundle.hash, self._thresholds, members, notes, doubts)
        heatmap = prepared.overlay(sigmoid(opinion.lesion_logits), lungs.crop)
        return Findings(result, Overlays(film.pixels.shape, prepared.overlay(lungs.shares, lungs.box), heatmap))


def screen(source: Source, models: ModelSet, drawn: DrawnMasks, ct_mask_path: str = "") -> Findings:
    modality = source.header.modality
    try:
        image = read(source)
        if source.problem:
            raise UnusableImage(source.problem)
        if modality == "mr":
            raise UnusableImage("An MR scan; tbdesk screens chest films and chest CT")
        if isinstance(image, Stack):
            raise UnusableImage(image.why)
        if isinstance(image, Film):
            return _film_screener(models).screen(image, unpack_mask(drawn[MASK]) if MASK in drawn else None)
        modality = modality or ("ct" if image.is_hu else "other")
        return Findings(_measure(image, drawn, ct_mask_path))
    except UnusableImage as error:
        return failure(error, modality)


def _measure(volume: Volume, drawn: DrawnMasks, mask_path: str) -> Measured:
    from tbdesk.imaging.ct.lungs import check_is_ct, coverage_notes, measure_lungs  # SciPy is slow to load.

    check_is_ct(volume)
    mask = ct_mask(volume, drawn)
    notes = (*volume.notes, *coverage_notes(mask), *(("The corrected lung mask was used",) if drawn else ()))
    result = Measured(*measure_lungs(volume, mask), notes)
    if mask_path:
        from tbdesk.imaging.volume_files import write_labels

        write_labels(mask, volume.grid, mask_path)
    return result


@functools.cache
def _film_screener(models: ModelSet) -> FilmScreener:
    cv2.setNumThreads(1)  # Each core has a screener of its own.
    return FilmScreener(models)


def _thresholds(bundle: Bundle) -> Thresholds:
    if bundle.thresholds is None:
        raise DamagedModel(f"The model {bundle.name} has no thresholds")
    return bundle.thresholds
