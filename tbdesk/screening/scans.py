"""A chest CT: measured, and read by the clinic's own models of drug resistance and TB type."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from tbdesk.domain.annotations import MASK
from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.language import Message
from tbdesk.domain.results import Cavity, MdrEvidence, Measured, TbType
from tbdesk.domain.study import Header
from tbdesk.domain.tasks import TASKS
from tbdesk.imaging.ct.cavities import has_wall
from tbdesk.imaging.ct.cells import Cells
from tbdesk.imaging.ct.inputs import volume_levels
from tbdesk.imaging.ct.lesions import Lesions, find_lesions
from tbdesk.imaging.ct.lungs import Masks, check_is_ct, coverage_notes, find_masks, measure_lungs
from tbdesk.imaging.ct.regions import Regions, measure_regions
from tbdesk.imaging.findings import Findings
from tbdesk.imaging.masks import CORRECTED, DrawnMasks, ScanMasks, pack_mask, with_corrections
from tbdesk.imaging.phantoms import CT_SPACING_MM, chest_ct
from tbdesk.imaging.volume import Grid, Volume
from tbdesk.imaging.volume_files import write_labels
from tbdesk.models.bundle import Bundle
from tbdesk.models.catalogue import ModelSet
from tbdesk.models.cross_validated import CrossValidated
from tbdesk.models.protocol import Inputs, person_values


class Scan:
    """A chest CT with its lung masks.

    People see and measure `mask`. Models read the generous mask that they have always read, so that a stored model's
    measurements mean what they meant when it was trained.
    """

    def __init__(self, volume: Volume, drawn: DrawnMasks) -> None:
        check_is_ct(volume)
        self.volume, self._cells = volume, Cells(volume)
        computed = None if MASK in drawn else self._computed(is_needed=not drawn)
        self._packed_lungs = pack_mask(computed.lungs) if computed else b""
        self.mask = with_corrections(computed.lungs if computed else None, drawn)
        self._models_mask = with_corrections(computed.generous, drawn) if computed else self.mask
        self.lungs = measure_lungs(volume, self.mask)
        self.coverage_notes = coverage_notes(self._models_mask)

    @functools.cached_property
    def regions(self) -> Regions:
        return measure_regions(self.volume, self._models_mask)

    @functools.cached_property
    def lesions(self) -> Lesions:
        return find_lesions(self.volume, self.mask, self._cells)

    @property
    def cavities(self) -> tuple[Cavity, ...]:
        return tuple(cavity for cavity in self.regions.cavities if has_wall(self.volume, self.mask, cavity))

    @property
    def packed_masks(self) -> ScanMasks:
        return ScanMasks(self._packed_lungs, pack_mask(self.lesions.labels))

    def values(self, recipe: Mapping[str, Any]) -> np.ndarray:
        """Returns what a model of this recipe reads."""
        if self.coverage_notes:
            raise UnusableImage(self.coverage_notes[0])
        if recipe["preparation"] == "regions":
            return np.array(self.regions.measures)
        return volume_levels(
            self.volume, self._models_mask, recipe["preparation"], recipe["input_px"], recipe["slices"]
        )

    def _computed(self, is_needed: bool) -> Masks:
        try:
            return find_masks(self.volume, self._cells)
        except UnusableImage:
            if is_needed:
                raise
            return Masks(*np.zeros((2, *self.volume.voxels.shape), np.uint8))


def screen_scan(volume: Volume, header: Header, models: ModelSet, drawn: DrawnMasks, mask_path: str) -> Findings:
    scan, mdr, tb_type = Scan(volume, drawn), None, None
    notes = [*volume.notes, *scan.coverage_notes]
    if drawn:
        notes.append(CORRECTED)
    for bundle in models.scan_models:
        try:
            model, inputs = CrossValidated(bundle), Inputs(scan.values(bundle.recipe), person_values(header))
            if TASKS[bundle.task].uses_history:
                mdr = MdrEvidence(bundle.name, *model.evidence(inputs).tolist())
            else:
                tb_type = TbType(bundle.name, dict(zip(model.labels, model.chances(inputs)[-1].tolist(), strict=True)))
        except UnusableImage:
            notes.append(Message("The model {model} could not read it", model=bundle.name))
    if mask_path:
        write_labels(scan.mask, volume.grid, mask_path)
    measures = () if scan.coverage_notes else scan.regions.measures
    result = Measured(
        *scan.lungs, tuple(notes), scan.cavities, measures, mdr, tb_type, scan.lesions.zones, scan.lesions.largest
    )
    return Findings(result, scan.packed_masks)


def try_out_on_a_phantom(bundle: Bundle) -> None:
    volume = Volume(chest_ct()[0], Grid(np.zeros(3), np.diag(CT_SPACING_MM)[:, ::-1]), is_hu=True)
    CrossValidated(bundle).chances(Inputs(Scan(volume, {}).values(bundle.recipe), person_values(Header())))
