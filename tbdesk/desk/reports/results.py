"""A worklist's results, out of the workspace: the CSV, with masks, heatmaps and reports."""

import os
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tbdesk.desk.desk import Desk
from tbdesk.desk.reports.reporting import write_reports
from tbdesk.desk.worklist.lists import urgency
from tbdesk.desk.worklist.records import Records, Row, Study
from tbdesk.desk.worklist.screening import worker_count
from tbdesk.domain.annotations import MASK
from tbdesk.domain.files import write_whole
from tbdesk.domain.findings import KINDS
from tbdesk.domain.language import in_english
from tbdesk.domain.results import Measured, NotScreened, Screened
from tbdesk.domain.scans import lung_totals
from tbdesk.domain.tasks import TB_TYPE
from tbdesk.domain.triage import reason
from tbdesk.imaging.masks import unpack_mask
from tbdesk.imaging.pictures import encode_png
from tbdesk.sheets.tables import write_sheet

_LUNG_COLUMNS = [
    f"{side}_lung_{measure}" for side in ("right", "left") for measure in ("ml", "dense_share", "low_density_share")
]
COLUMNS = (
    *("study_id", "path", "patient_id", "modality", "triage", "tb_score", "mdr_probability", "mdr_basis", "reason"),
    *("model", "mask", "heatmap", "reading", "model_hash", "rule_out_threshold", "upper_threshold"),
    *("member_scores", "pneumonia", "pneumonia_score"),
    *_LUNG_COLUMNS,
    *("cavity_candidates", "tb_type", "tb_type_probabilities", "pdf", "dicom_sc", "dicom_sr"),
    *("next_step", "findings", "effusion_score", "nodule_score", "cavity_score", "heart_ratio"),
    *(f"{side}_lung_{kind}_ml" for side in ("right", "left") for kind in ("ground_glass", "consolidation")),
)


def write_results(
    desk: Desk,
    rows: Sequence[Row],
    target: Path,
    masks: Path | None = None,
    heatmaps: Path | None = None,
    pdfs: Path | None = None,
    dicoms: Path | None = None,
) -> None:
    """Writes the rows in worklist order. A CT's mask is written as it is screened, so here it is only named."""
    records, ordered = desk.records, sorted(rows, key=lambda row: (urgency(row), row.source.path))
    studies = list(dict.fromkeys(row.study for row in ordered if row.study))
    files: defaultdict[Study | None, dict[str, object]] = defaultdict(dict)
    if masks or heatmaps:
        with ThreadPoolExecutor(worker_count()) as threads:
            pictures = threads.map(lambda study: _write_pictures(records, study, masks, heatmaps), studies)
            files.update(zip(studies, pictures, strict=True))
    if pdfs or dicoms:
        for study, written in write_reports(desk, studies, pdfs, dicoms).items():
            files[study] |= written
    with in_english():
        lines = (_line(records, row) | files[row.study] for row in ordered)
        write_sheet(target, COLUMNS, ([line.get(column, "") for column in COLUMNS] for line in lines))


def _line(records: Records, row: Row) -> dict[str, object]:
    study, line = row.study, dict[str, object](path=row.source.path, patient_id=row.header.patient_id)
    result = records.result(study) if study else None
    if study and study.next_step is not None:
        line["next_step"] = study.next_step.code
    if study is None or study.outcome is None or result is None:
        why = "The file went missing before it was screened" if row.is_missing else "Screening has not reached it yet"
        return line | {"modality": row.header.modality, "triage": "not_screened", "reason": why}
    line |= {
        "study_id": study.id,
        "triage": study.outcome.code,
        "reason": reason(result, study.facts),
        "reading": study.reading,
    }
    if not records.is_current(study):
        line["reason"] = f"{line['reason']}; from an older model or version"
    if mdr := records.mdr(study):
        line |= {"mdr_probability": f"{mdr.probability:g}", "mdr_basis": mdr.basis}
    match result:
        case NotScreened():
            return line | {"modality": result.modality}
        case Measured():
            return line | _scan_cells(result)
        case Screened():
            return line | _film_cells(result, study.facts.age)


def _scan_cells(scan: Measured) -> dict[str, object]:
    measures = (round(value, 3) for value in (*scan.right, *scan.left))
    cells: dict[str, object] = dict(zip(_LUNG_COLUMNS, measures, strict=True))
    cells |= {"modality": "ct", "cavity_candidates": len(scan.cavities)}
    for side in ("right", "left") if scan.zones else ():
        _, ground_glass_ml, consolidation_ml = lung_totals(scan.zones, is_right=side == "right")
        cells[f"{side}_lung_ground_glass_ml"] = round(ground_glass_ml, 1)
        cells[f"{side}_lung_consolidation_ml"] = round(consolidation_ml, 1)
    if kind := scan.tb_type:
        cells["tb_type"] = kind.likeliest_first[0][0]
        cells["tb_type_probabilities"] = " ".join(f"{name}={kind.chances.get(name, 0):.4f}" for name in TB_TYPE.labels)
    return cells


def _film_cells(film: Screened, age: float | None) -> dict[str, object]:
    rule_out = film.thresholds.rule_out
    cells: dict[str, object] = {
        "modality": "xray",
        "tb_score": f"{film.score:.6f}",
        "model": film.model,
        "model_hash": film.model_hash,
        "rule_out_threshold": "" if rule_out is None else f"{rule_out:.6f}",
        "upper_threshold": f"{film.thresholds.upper:.6f}",
        "member_scores": " ".join(f"{member.name}={member.score:.6f}" for member in film.members),
        "findings": " ".join(finding.kind for finding in film.present(age)),
        "heart_ratio": f"{film.heart.ratio:.3f}" if film.heart else "",
    }
    for finding in film.findings:
        if KINDS[finding.kind].is_judged_at(age):
            cells[f"{finding.kind}_score"] = f"{finding.score:.6f}"
    if (pneumonia := film.finding("pneumonia")) and "pneumonia_score" in cells:
        cells["pneumonia"] = "likely" if pneumonia.is_present else "unlikely"
    return cells


def _write_pictures(records: Records, study: Study, masks: Path | None, heatmaps: Path | None) -> dict[str, object]:
    overlays = records.overlays(study)
    if overlays is None:
        return (
            {"mask": str(masks / f"{study.id}.nii.gz")} if masks and isinstance(records.result(study), Measured) else {}
        )
    written: dict[str, object] = {}
    if masks:
        drawn = records.edits.masks(study.id, study.mask_values)
        mask = unpack_mask(drawn[MASK]) * 255 if drawn else overlays.lungs.mask_on_grid(overlays.shape)
        write_whole(path := masks / f"{study.id}.png", encode_png(mask))
        written["mask"] = str(path)
    if heatmaps and overlays.heatmap:
        is_shared = masks and os.path.realpath(masks) == os.path.realpath(heatmaps)
        write_whole(
            path := heatmaps / f"{study.id}{'-heatmap' if is_shared else ''}.png",
            encode_png(overlays.heatmap.on_grid(overlays.shape)),
        )
        written["heatmap"] = str(path)
    return written
