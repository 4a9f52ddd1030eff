"""A chest CT: measured, and read by the clinic's own models of drug resistance and TB type."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.language import Message
from tbdesk.domain.results import MdrEvidence, Measured, TbType
from tbdesk.domain.study import Header
from tbdesk.domain.tasks import TASKS
from tbdesk.imaging.ct.inputs import volume_levels
from tbdesk.imaging.ct.lungs import check_is_ct, coverage_notes, measure_lungs
from tbdesk.imaging.ct.regions import Regions, measure_regions
from tbdesk.imaging.masks import CORRECTED, DrawnMasks, ct_mask
from tbdesk.imaging.phantoms import CT_SPACING_MM, chest_ct
from tbdesk.imaging.volume import Grid, Volume
from tbdesk.imaging.volume_files import write_labels
from tbdesk.models.bundle import Bundle
from tbdesk.models.catalogue import ModelSet
from tbdesk.models.folded import Folded, Subject, person_values


class Scan:
    """A chest CT with its lung mask."""

    def __init__(self, volume: Volume, drawn: DrawnMasks) -> None:
        check_is_ct(volume)
        self.volume, self.mask = volume, ct_mask(volume, drawn)
        self.lungs = measure_lungs(volume, self.mask)
        self.coverage_notes = coverage_notes(self.mask)

    @functools.cached_property
    def regions(self) -> Regions:
        return measure_regions(self.volume, self.mask)

    def values(self, recipe: Mapping[str, Any]) -> np.ndarray:
        """What a model of this recipe reads."""
        if self.coverage_notes:
            raise UnusableImage(self.coverage_notes[0])
        if recipe["preparation"] == "regions":
            return np.array(self.regions.measures)
        return volume_levels(self.volume, self.mask, recipe["preparation"], recipe["input_px"], recipe["slices"])


def screen_scan(volume: Volume, header: Header, models: ModelSet, drawn: DrawnMasks, mask_path: str) -> Measured:
    scan, mdr, tb_type = Scan(volume, drawn), None, None
    notes = [*volume.notes, *scan.coverage_notes]
    if drawn:
        notes.append(CORRECTED)
    for bundle in models.scan_models:
        try:
            model, subject = Folded(bundle), Subject(scan.values(bundle.recipe), person_values(header))
            if TASKS[bundle.task].uses_history:
                mdr = MdrEvidence(bundle.name, *model.evidence(subject).tolist())
            else:
                tb_type = TbType(bundle.name, dict(zip(model.labels, model.chances(subject)[-1].tolist(), strict=True)))
        except UnusableImage:
            notes.append(Message("The model {model} could not read it", model=bundle.name))
    if mask_path:
        write_labels(scan.mask, volume.grid, mask_path)
    measures = () if scan.coverage_notes else scan.regions.measures
    return Measured(*scan.lungs, tuple(notes), scan.regions.cavities, measures, mdr, tb_type)


def try_out_on_a_phantom(bundle: Bundle) -> None:
    volume = Volume(chest_ct()[0], Grid(np.zeros(3), np.diag(CT_SPACING_MM)[:, ::-1]), is_hu=True)
    Folded(bundle).chances(Subject(Scan(volume, {}).values(bundle.recipe), person_values(Header())))
