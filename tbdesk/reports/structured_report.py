"""The content tree of a result's structured report."""

import numpy as np
from highdicom import sr
from pydicom import Dataset
from pydicom.sr.coding import Code

from tbdesk.domain.findings import Finding, Point
from tbdesk.domain.triage import outcome_title
from tbdesk.reports.pages import disclaimer
from tbdesk.reports.patient import PatientReport
from tbdesk.reports.person import titled

_SCHEME = "99TBDESK"
_LONGEST_MEANING = 64
_CONTAINS = sr.RelationshipTypeValues.CONTAINS
_FINDING = Code("121071", "DCM", "Finding")
_SOURCE, _ILLUSTRATION = Code("121112", "DCM", "Source of Measurement"), Code("121200", "DCM", "Illustration of ROI")
_REGION = Code("111030", "DCM", "Image Region")


def content_of(report: PatientReport, source: Dataset | None, capture: Dataset, shape: tuple[int, ...]) -> Dataset:
    """Outlines refer to the capture, in whose top left corner the film takes up `shape`."""
    items: list[sr.ContentItem] = [
        sr.CodeContentItem(_code("state", "Result"), _code(*report.headline), _CONTAINS),
        sr.CodeContentItem(
            _code("triage", "TB triage"),
            _code(report.outcome.code, outcome_title(report.outcome, report.facts)),
            _CONTAINS,
        ),
    ]
    lines = [*(titled(title, words) for title, words in report.statements()[1:]), disclaimer()]
    if len(report.revisions) > 1:
        lines.append(f"Revision {report.revisions[0].number}. It replaces revision {report.revisions[1].number}.")
    # DICOM ends a line with CR LF.
    items += [sr.TextContentItem(_FINDING, "\r\n".join(line.splitlines()), _CONTAINS) for line in lines]
    if film := report.screened:
        items.append(_number("tb_score", "TB score", film.score))
        items += [_finding(finding, capture, shape) for finding in report.present]
        if film.heart:
            items.append(_number("heart_ratio", "Cardiothoracic ratio", film.heart.ratio))
    for role, image in ((_SOURCE, source), (_ILLUSTRATION, capture)):
        if image is not None:
            items.append(
                sr.ImageContentItem(role, image.SOPClassUID, image.SOPInstanceUID, relationship_type=_CONTAINS)
            )
    return _container(Code("18748-4", "LN", "Diagnostic Imaging Report"), items)


def _finding(finding: Finding, capture: Dataset, shape: tuple[int, ...]) -> sr.ContentItem:
    items: list[sr.ContentItem] = [
        sr.CodeContentItem(_FINDING, _code(finding.kind, finding.title), _CONTAINS),
        _number("score", "Score", finding.score),
    ]
    for region in finding.regions:
        place = _code(f"{region.side}_{region.zone}", finding.describe_region(region))
        items.append(sr.CodeContentItem(Code("363698007", "SCT", "Finding Site"), place, _CONTAINS))
        items.append(_outline(region.outline, capture, shape))
    return _container(_code("finding", "Finding by software"), items, _CONTAINS)


def _outline(points: tuple[Point, ...], capture: Dataset, shape: tuple[int, ...]) -> sr.ContentItem:
    closed = np.multiply((*points, points[0]), (shape[1], shape[0]))
    outline = sr.ScoordContentItem(_REGION, "POLYLINE", closed, relationship_type=_CONTAINS)
    image = sr.ImageContentItem(
        _ILLUSTRATION,
        capture.SOPClassUID,
        capture.SOPInstanceUID,
        relationship_type=sr.RelationshipTypeValues.SELECTED_FROM,
    )
    outline.ContentSequence = sr.ContentSequence([image])
    return outline


def _container(
    name: Code, items: list[sr.ContentItem], relationship: sr.RelationshipTypeValues | None = None
) -> sr.ContentItem:
    container = sr.ContainerContentItem(name, is_content_continuous=False, relationship_type=relationship)
    container.ContentSequence = sr.ContentSequence(items)
    return container


def _number(code: str, meaning: str, value: float) -> sr.ContentItem:
    unit = Code("1", "UCUM", "no units")
    return sr.NumContentItem(_code(code, meaning), round(value, 6), unit, relationship_type=_CONTAINS)


def _code(value: str, meaning: str) -> Code:
    return Code(value, _SCHEME, meaning[:_LONGEST_MEANING])
