"""A worklist's results, out of the workspace: the CSV, with masks, heatmaps and reports."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tbdesk.desk.reports.reporting import write_reports
from tbdesk.desk.worklist.lists import urgency
from tbdesk.desk.worklist.records import Records, Row, Study
from tbdesk.desk.worklist.screening import worker_count
from tbdesk.domain.annotations import MASK, READING, TASKS
from tbdesk.domain.files import write_whole
from tbdesk.domain.results import Measured, NotScreened, Screened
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
)


def write_results(
    records: Records,
    rows: Sequence[Row],
    target: Path,
    masks: Path | None = None,
    heatmaps: Path | None = None,
    pdfs: Path | None = None,
    dicoms: Path | None = None,
) -> None:
    """In worklist order. A CT's mask is written as it is screened, so here it is only named."""
    ordered = sorted(rows, key=lambda row: (urgency(row), row.source.path))
    studies = list({row.study: None for row in ordered if row.study}) if masks or heatmaps or pdfs or dicoms else []
    with ThreadPoolExecutor(worker_count()) as threads:
        pictures = dict(
            zip(
                studies,
                threads.map(lambda study: _write_pictures(records, study, masks, heatmaps), studies),
                strict=True,
            )
        )
    if pdfs or dicoms:
        for study, written in write_reports(records, studies, pdfs, dicoms).items():
            pictures[study] |= written
    lines = (_line(records, row) | (pictures.get(row.study, {}) if row.study else {}) for row in ordered)
    write_sheet(target, COLUMNS, ([line.get(column, "") for column in COLUMNS] for line in lines))


def _line(records: Records, row: Row) -> dict[str, object]:
    study, line = row.study, dict[str, object](path=row.source.path, patient_id=row.header.patient_id)
    result = records.result(study) if study else None
    if study is None or study.outcome is None or result is None:
        return line | {
            "modality": row.header.modality,
            "triage": "not_screened",
            "reason": "Screening has not reached it yet",
        }
    line |= {
        "study_id": study.id,
        "triage": study.outcome.code,
        "reason": reason(result, study.facts),
        "reading": row.field(READING),
    }
    if mdr := records.mdr(study):
        line |= {"mdr_probability": f"{mdr.probability:g}", "mdr_basis": mdr.basis}
    match result:
        case NotScreened():
            line["modality"] = result.modality
        case Measured():
            line |= dict(
                zip(_LUNG_COLUMNS, (round(value, 3) for value in (*result.right, *result.left)), strict=True),
                modality="ct",
                cavity_candidates=len(result.cavities),
            )
            if kind := result.tb_type:
                line["tb_type"] = kind.likeliest_first[0][0]
                line["tb_type_probabilities"] = " ".join(
                    f"{name}={kind.chances.get(name, 0):.4f}" for name in TASKS["tb-type"]
                )
        case Screened():
            rule_out = result.thresholds.rule_out
            line["member_scores"] = " ".join(f"{member.name}={member.score:.6f}" for member in result.members)
            if child := result.pneumonia:
                line |= {
                    "pneumonia": "likely" if child.is_likely else "unlikely",
                    "pneumonia_score": f"{child.score:.6f}",
                }
            line |= {
                "modality": "xray",
                "tb_score": f"{result.score:.6f}",
                "model": result.model,
                "model_hash": result.model_hash,
            }
            line |= {
                "rule_out_threshold": "" if rule_out is None else f"{rule_out:.6f}",
                "upper_threshold": f"{result.thresholds.upper:.6f}",
            }
    return line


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
