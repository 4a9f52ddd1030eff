"""Works out the labels, lesions and masks that the rows of a sheet give to studies."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from tbdesk.desk.importing.identities import stated_person
from tbdesk.desk.importing.plan import Plan, PlannedChange
from tbdesk.desk.labelling.opinions import opinion_field, unpack_opinions
from tbdesk.desk.worklist.records import Records
from tbdesk.domain.annotations import (
    AGE,
    LABS,
    LESIONS,
    MASK,
    NOTE,
    PATIENT_ID,
    SEX,
    Change,
    Lesion,
    field_title,
    label_field,
    pack,
    unpack_labs,
    unpack_lesions,
    value_title,
    with_lab,
)
from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.facts import Lab
from tbdesk.domain.language import Message, tr
from tbdesk.domain.people.records import SYMPTOMS, today
from tbdesk.domain.study import Source
from tbdesk.domain.tasks import Task
from tbdesk.evaluation.agreement import cohens_kappa
from tbdesk.jobs.worker import Worker
from tbdesk.screening import calls
from tbdesk.sheets.cells import age_text
from tbdesk.sheets.label_sheets import OTHER_LABELS
from tbdesk.sheets.statements import Statement
from tbdesk.sheets.words import mentions_hiv
from tbdesk.workspace.edits import mask_value

RISKS = ("hiv", "previous_tb", "contact", "other_risk")
ANSWER_TEXTS = {True: "yes", False: "no", None: ""}
_SHAPE_TOLERANCE = 0.02


class Annotation(NamedTuple):
    """What one row gives to one study, once its mask and lesions are checked against the image."""

    statement: Statement
    study_id: str
    source: Source
    fields: dict[str, str]
    lesions: list[Lesion]
    labs: list[Lab]


class Annotator:
    """Checks rows one by one, and then settles what each study is to hold."""

    def __init__(self, records: Records, plan: Plan, task: Task) -> None:
        self._records, self._plan, self._task = records, plan, task
        self._worker = Worker()
        self.sources: dict[str, Source] = {}
        self.wanted: defaultdict[str, dict[str, str]] = defaultdict(dict)

    def close(self) -> None:
        self._worker.stop()

    def check(self, statement: Statement, study_id: str, source: Source, with_facts: bool) -> Annotation:
        """A study that has no person keeps the row's facts among its own fields. Raises UnusableImage."""
        fields = {name: text for name in (label_field(self._task.name), NOTE) if (text := statement.fields.get(name))}
        try:
            opinions = unpack_opinions(statement.fields.get(OTHER_LABELS, ""), self._task)
        except ValueError as error:
            raise UnusableImage(error.args[0]) from error
        fields |= {opinion_field(self._task.name, name): label for name, label in opinions.items()}
        if statement.mask:
            fields |= self._mask_fields(statement, study_id, source)
        labs = []
        if with_facts:
            fields |= _facts(statement, source, self._held(study_id))
            labs = [
                Lab(test.kind, test.taken or test.date, test.result, test.rifampicin, test.grade, test.specimen)
                for test in statement.tests
            ]
        lesions = self._fitted_lesions(statement, source) if statement.lesions else []
        return Annotation(statement, study_id, source, fields, lesions, labs)

    def settle(self, annotations: Iterable[Annotation], may_differ: Collection[str] = (), second: str = "") -> None:
        """`second` names the annotator of a sheet that only fills gaps, for the rows that name none."""
        said: defaultdict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        label, pairs = label_field(self._task.name), []
        for statement, study_id, source, fields, lesions, labs in annotations:
            self.sources[study_id] = source
            held, wanted = self._held(study_id), self.wanted[study_id]
            if lesions and not (second and LESIONS in held):
                before = unpack_lesions(wanted.get(LESIONS, held.get(LESIONS, "")))
                wanted[LESIONS] = pack(dict.fromkeys([*before, *lesions]))
            elif set(lesions) - set(unpack_lesions(held.get(LESIONS, ""))):
                self._note_kept(statement, LESIONS)
            for lab in labs:
                wanted[LABS] = pack(with_lab(unpack_labs(wanted.get(LABS, held.get(LABS, ""))), lab))
            if label in fields and (annotator := statement.fields.get("annotator") or second):
                fields = fields | {opinion_field(self._task.name, annotator): fields[label]}
                # The first label stands, and the others are kept beside it.
                if first := (second and held.get(label)) or next(iter(said[study_id, label]), ""):
                    pairs.append((first, fields[label]))
                    if first != fields.pop(label):
                        self._add_conflict(source, *pairs[-1])
            for name, value in fields.items():
                if second and name in held and not name.startswith(opinion_field(self._task.name, "")):
                    if value != held[name]:
                        self._note_kept(statement, name)
                else:
                    said[study_id, name].setdefault(value, statement.place)
        for (study_id, name), places in said.items():
            self._settle_field(study_id, name, places, name in may_differ)
        if second or pairs:
            self._plan.notes.append(_agreement(pairs))

    def changes(self) -> list[Change]:
        return [
            Change(study_id, name, old, value)
            for study_id, wanted in self.wanted.items()
            for name, value in wanted.items()
            if value != (old := self._held(study_id).get(name, ""))
        ]

    def describe(self, change: Change) -> PlannedChange:
        study_id, name, old, new = change
        title = _public_title(name)
        old, new = ("…" if name == NOTE and mentions_hiv(text) else value_title(name, text) for text in (old, new))
        subject = os.path.basename(self.sources[study_id].path)
        return PlannedChange(subject, title, f"{title}: {old} → {new}", bool(change.old))

    def _held(self, study_id: str) -> Mapping[str, str]:
        return study.fields if (study := self._records.studies.get(study_id)) else {}

    def _settle_field(self, study_id: str, name: str, places: dict[str, str], may_differ: bool) -> None:
        """Where rows disagree, neither is used, unless one would keep a patient from being sent home."""
        if len(places) > 1 and not may_differ:
            first, *others = places.values()
            self._plan.problems += [
                Message(
                    "{place}: the same study as {first}, with another {field}",
                    place=place,
                    first=first,
                    field=_public_title(name),
                )
                for place in others
            ]
            if name in (*RISKS, "symptoms", AGE):
                self.wanted[study_id][name] = min(places, key=float) if name == AGE else "yes"
        elif places:
            self.wanted[study_id][name] = list(places)[-1]

    def _add_conflict(self, source: Source, here: str, there: str) -> None:
        name = os.path.basename(source.path)
        self._plan.conflicts.append(Message("{name}: {here} here, {there} there", name=name, here=here, there=there))

    def _note_kept(self, statement: Statement, name: str) -> None:
        self._plan.notes.append(
            Message("{place}: {field} was left out, and yours kept", place=statement.place, field=_public_title(name))
        )

    def _mask_fields(self, statement: Statement, study_id: str, source: Source) -> dict[str, str]:
        assert statement.mask
        try:
            data = calls.packed_mask(self._worker, source, statement.mask)
        except UnusableImage as error:
            raise UnusableImage(Message("mask {name}: {cause}", name=statement.mask.name, cause=error)) from error
        self._plan.masks[mask_value(data)] = data
        # Corrected slices would otherwise lie over the new mask.
        return {MASK: mask_value(data)} | {name: "" for name in self._held(study_id) if name.startswith(f"{MASK}:")}

    def _fitted_lesions(self, statement: Statement, source: Source) -> list[Lesion]:
        slices, rows, columns = calls.shape_of(self._worker, source)
        width, height = statement.drawn_size or (columns, rows)
        across, down = columns / width, rows / height
        if abs(across / down - 1) > _SHAPE_TOLERANCE:
            raise UnusableImage(
                Message(
                    "its lesions were drawn on a picture of {width:g} x {height:g} px, and the image is "
                    "{columns} x {rows} px",
                    width=width,
                    height=height,
                    columns=columns,
                    rows=rows,
                )
            )
        lesions = statement.lesions
        if (width, height) != (columns, rows):
            self._plan.notes.append(Message("{place}: its lesions were scaled to the image", place=statement.place))
            lesions = [
                lesion._replace(points=tuple((round(x * across, 2), round(y * down, 2)) for x, y in lesion.points))
                for lesion in lesions
            ]
        for lesion in lesions:
            left, top, right, bottom = lesion.bounds
            # Published boxes overshoot the edge by a little; by more, they were drawn on another size.
            overshoot = max(-left / columns, -top / rows, right / columns - 1, bottom / rows - 1)
            if overshoot > _SHAPE_TOLERANCE or not 0 <= lesion.slice < slices:
                raise UnusableImage(
                    Message("a box lies outside the image, which is {columns} x {rows} px", columns=columns, rows=rows)
                )
        return lesions


def _facts(statement: Statement, source: Source, held: Mapping[str, str]) -> dict[str, str]:
    stated, header = statement.fields, source.header
    facts = {name: stated[name] for name in (PATIENT_ID, SEX, *RISKS) if name in stated}
    day = header.date or today()
    if (age := stated_person(statement, day).age_on(day)) is not None:
        facts[AGE] = age_text(age)
    if answers := {stated[name] for name in SYMPTOMS if name in stated}:
        facts["symptoms"] = "yes" if "yes" in answers else "no"
    if (risk := stated.get("clinical_risk_factor")) and risk != joint_risk({**held, **facts}):
        facts["other_risk"] = risk
    in_file = {PATIENT_ID: header.patient_id, SEX: header.sex, AGE: "" if header.age is None else age_text(header.age)}
    return {name: value for name, value in facts.items() if name in held or value != in_file.get(name)}


def joint_risk(answers: Mapping[str, str]) -> str:
    """Returns one answer for all the risk factors that share a phrase."""
    if any(answers.get(name) == "yes" for name in RISKS):
        return "yes"
    return "no" if answers.get("other_risk") or all(answers.get(name) for name in RISKS[:3]) else ""


def _public_title(name: str) -> str:
    return tr("Clinical risk factor") if name in RISKS else field_title(name)


def _agreement(pairs: list[tuple[str, str]]) -> Message:
    counts = {"count": len(pairs), "conflicts": sum(first != second for first, second in pairs)}
    if (kappa := cohens_kappa(pairs)) is None:
        return Message(
            "Both labelled {count} studies and disagree on {conflicts}; Cohen's kappa is not defined", **counts
        )
    return Message(
        "Both labelled {count} studies and disagree on {conflicts}; Cohen's kappa {kappa:.2f}", kappa=kappa, **counts
    )
