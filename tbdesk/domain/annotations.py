"""What users record about a study: labels, lesions, masks and notes.

Each field's value is text, so that one history serves them all.
"""

import json
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tbdesk.domain.facts import OTHER_RISK, RISK_FACTORS, Facts, Lab, are_close
from tbdesk.domain.language import to_translate, tr
from tbdesk.domain.study import Header

LESION_TITLES = {
    "cavity": to_translate("Cavity"),
    "consolidation": to_translate("Consolidation"),
    "nodule": to_translate("Nodule"),
    "effusion": to_translate("Effusion"),
    "scar": to_translate("Scar"),
    "other": to_translate("Other"),
    "lymph_node": to_translate("Lymph node"),
    "miliary": to_translate("Miliary"),
}
LESION_KINDS = tuple(LESION_TITLES)
"""A COCO export numbers them in this order, so a new kind goes last."""
OLDEST_YEARS = 130
ANSWERS = {"yes": True, "no": False}

READING, FOLLOW_UP, NOTE, LESIONS, LABS = "reading", "follow_up", "note", "lesions", "labs"
PATIENT_ID, AGE, SEX = "patient_id", "age", "sex"
MASK = "mask"
"""A whole lung mask. `slice_mask_field` holds a correction to one axial slice."""
CAVITY_VERDICTS = "cavities"
"""JSON that gives each of a CT's candidates, by "slice,row,column", as accepted or dismissed."""
IDENTITY_FIELDS = frozenset({PATIENT_ID, AGE, SEX})
PERSON_FIELDS = frozenset({*IDENTITY_FIELDS, *RISK_FACTORS, OTHER_RISK, LABS, READING, FOLLOW_UP})
"""Only a film in a collection has these. For any other study, its person's records hold what they would."""


class Change(NamedTuple):
    """An empty value is no value."""

    study_id: str
    field: str
    old: str
    new: str

    def reversed(self) -> "Change":
        return self._replace(old=self.new, new=self.old)


class Lesion(NamedTuple):
    kind: str
    points: tuple[tuple[float, float], ...]
    """In pixels of the study as shown: two corners of a box, or the three or more of a polygon."""
    slice: int = 0

    @property
    def title(self) -> str:
        """An imported lesion may be of a kind that tbdesk does not know."""
        return tr(LESION_TITLES[self.kind]) if self.kind in LESION_TITLES else self.kind

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        xs, ys = zip(*self.points, strict=True)
        return min(xs), min(ys), max(xs), max(ys)

    @property
    def outline(self) -> tuple[tuple[float, float], ...]:
        left, top, right, bottom = self.bounds
        return self.points if len(self.points) > 2 else ((left, top), (right, top), (right, bottom), (left, bottom))

    def tidied(self) -> "Lesion":
        """A box is kept by its top left and bottom right, however it was drawn."""
        left, top, right, bottom = self.bounds
        return self if len(self.points) > 2 else self._replace(points=((left, top), (right, bottom)))

    @property
    def area(self) -> float:
        edges = zip(self.outline, (*self.outline[1:], self.outline[0]), strict=True)
        return abs(sum(x0 * y1 - x1 * y0 for (x0, y0), (x1, y1) in edges)) / 2


def label_field(task: str) -> str:
    return f"label:{task}"


def second_label_field(task: str) -> str:
    """Another annotator's label, kept where it disagrees."""
    return f"second:{task}"


def slice_mask_field(index: int) -> str:
    return f"{MASK}:{index}"


def is_mask_field(field: str) -> bool:
    return field.partition(":")[0] == MASK


def pack(items: Iterable[Lab] | Iterable[Lesion]) -> str:
    listed = list(items)
    return json.dumps(listed, ensure_ascii=False) if listed else ""


def unpack_labs(value: str) -> list[Lab]:
    return [Lab(*item) for item in json.loads(value)] if value else []


def unpack_lesions(value: str) -> list[Lesion]:
    return [Lesion(kind, tuple((x, y) for x, y in points), index) for kind, points, index in json.loads(value or "[]")]


def corrected(header: Header, fields: Mapping[str, str]) -> Header:
    if IDENTITY_FIELDS.isdisjoint(fields):
        return header
    age = float(fields[AGE]) if AGE in fields else header.age
    return header._replace(
        patient_id=fields.get(PATIENT_ID, header.patient_id), sex=fields.get(SEX, header.sex), age=age
    )


def facts_in(header: Header, fields: Mapping[str, str]) -> Facts:
    """Returns the facts of a film that has no person."""
    symptoms, hiv, previous_tb, contact, other_risk = (
        ANSWERS.get(fields.get(name, "")) for name in (*RISK_FACTORS, OTHER_RISK)
    )
    labs = unpack_labs(fields.get(LABS, ""))
    current = tuple(lab for lab in labs if are_close(header.date, lab.date))
    was_positive = any(lab.confirms_tb and lab not in current for lab in labs)
    return Facts(header.age, symptoms, hiv, previous_tb, contact, other_risk, current, was_positive)


def with_lab(labs: Iterable[Lab], new: Lab) -> list[Lab]:
    """Adds a result. It takes the place of the same test's pending one, and is not added twice."""
    kept = [
        lab
        for lab in labs
        if lab == new or not (lab.result == "pending" and lab.test == new.test and lab.date in ("", new.date))
    ]
    is_answered = new.result == "pending" and new.date and any(lab[:2] == new[:2] for lab in kept)
    return kept if new in kept or is_answered else [*kept, new]


def field_title(field: str) -> str:
    name, _, detail = field.partition(":")
    titles = {
        "label": tr("Label"),
        "second": tr("Second label"),
        MASK: tr("Lung mask"),
        SEX: tr("Sex"),
        AGE: tr("Age"),
        LABS: tr("Laboratory"),
        PATIENT_ID: tr("Patient ID"),
        FOLLOW_UP: tr("Follow-up"),
        READING: tr("Reading"),
        NOTE: tr("Note"),
        "checked": tr("Doubts checked"),
        LESIONS: tr("Lesions"),
        CAVITY_VERDICTS: tr("Possible cavities"),
        OTHER_RISK: tr("Risk factor"),
    }
    title = titles.get(name) or tr(RISK_FACTORS.get(name, name))
    detail = tr("slice {number}", number=int(detail) + 1) if detail and name == MASK else detail
    return f"{title[0].upper()}{title[1:]}" + (f" ({detail})" if detail else "")


def value_title(field: str, value: str) -> str:
    if not value:
        return tr("none")
    if is_mask_field(field):
        return tr("corrected")
    if field == LESIONS:
        return ", ".join(lesion.title for lesion in unpack_lesions(value))
    if field == CAVITY_VERDICTS:
        verdicts = list(json.loads(value).values())
        accepted, dismissed = verdicts.count("accepted"), verdicts.count("dismissed")
        return tr("{accepted} accepted, {dismissed} dismissed", accepted=accepted, dismissed=dismissed)
    if field == LABS:
        return "; ".join(" ".join(filter(None, lab)) for lab in unpack_labs(value))
    return value
