"""Works out what a sheet or a folder would change, before anything is changed."""

import contextlib
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from tbdesk.desk.worklist.records import Records, Study
from tbdesk.domain.annotations import (
    AGE,
    LABS,
    LESIONS,
    LUNGS_TASK,
    MASK,
    NOTE,
    PATIENT_ID,
    SCAN_TASKS,
    SEX,
    Change,
    Lesion,
    field_title,
    label_field,
    pack,
    second_label_field,
    unpack_labs,
    unpack_lesions,
    value_title,
    with_lab,
)
from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.facts import RISK_FACTORS, Lab
from tbdesk.domain.files import fingerprint
from tbdesk.domain.patients import are_one_person
from tbdesk.domain.study import Header, Source
from tbdesk.evaluation.agreement import cohens_kappa
from tbdesk.imaging.discovery import Finder, describe_image, identified
from tbdesk.jobs.worker import Worker
from tbdesk.screening import calls
from tbdesk.sheets.label_sheets import labels_from_names, read_labels
from tbdesk.sheets.statements import Statement, Statements
from tbdesk.workspace.edits import mask_value


@dataclass
class Plan:
    changes: list[Change] = field(default_factory=list)
    sightings: list[tuple[str, Source]] = field(default_factory=list)
    masks: dict[str, bytes] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)
    """Each study's file name."""
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)

    def summary(self) -> list[str]:
        counts = Counter((field_title(change.field), bool(change.old)) for change in self.changes)
        lines = [
            f"{title}: {count} {'replaced' if replaces else 'new'}"
            for (title, replaces), count in sorted(counts.items())
        ]
        return [*(lines or ["Nothing changes"]), *self.notes]

    def details(self) -> Iterator[str]:
        """What is replaced comes first, since that is what could be lost."""
        for study_id, name, old, new in sorted(self.changes, key=lambda change: not change.old):
            yield f"{self.names[study_id]}: {field_title(name)}: {value_title(name, old)} → {value_title(name, new)}"


def plan_labels(records: Records, path: Path, task: str, second_annotator: bool = False) -> Plan:
    statements = _label_statements(path, task)
    with contextlib.closing(_Planner(records, statements)) as planner:
        for statement in statements.rows:
            planner.take(statement, by_patient_id=None)
        planner.settle_disputes()
        if second_annotator:
            planner.keep_first_opinions(task)
        return planner.finish()


def stated_fields(
    records: Records, sheet: Path, task: str, needs_labels: bool = True
) -> tuple[dict[str, tuple[Source, dict[str, str]]], Plan]:
    """What a sheet, or a folder's names, say of each study. A film's mask is taken only for the lungs task."""
    statements = _label_statements(sheet, task, needs_labels)
    # Copies of one film are kept together whatever IDs they have.
    with contextlib.closing(_Planner(records, statements, may_differ=(PATIENT_ID, NOTE))) as planner:
        for statement in statements.rows:
            planner.take(
                statement if task in (LUNGS_TASK, *SCAN_TASKS) else replace(statement, mask=None), by_patient_id=None
            )
        return planner.stated(), planner.finish()


def _label_statements(path: Path, task: str, needs_labels: bool = True) -> Statements:
    if not path.is_dir():
        return read_labels(path, task, needs_labels)
    top = Path(os.path.abspath(path))
    paths = list(dict.fromkeys(source.path for source in Finder().find([top])))
    return labels_from_names(top, paths, task, needs_labels)


def plan_patients(records: Records, statements: Statements, studies: Collection[Study]) -> Plan:
    """A row without a path is about those of `studies` that have its patient ID."""
    with contextlib.closing(_Planner(records, statements)) as planner:
        among = set(studies)
        # Paths come first, since those rows may give a film the ID that another row goes by.
        for statement in sorted(statements.rows, key=lambda row: row.path is None):
            planner.take(statement, by_patient_id=among)
        planner.settle_disputes()
        return planner.finish()


class _Planner:
    def __init__(self, records: Records, statements: Statements, may_differ: Collection[str] = ()) -> None:
        self._may_differ = {LABS, LESIONS, *may_differ}
        self._records = records
        self._plan = Plan(problems=list(statements.problems), notes=[*statements.layout.describe(), *statements.notes])
        self._wanted: defaultdict[str, dict[str, str]] = defaultdict(dict)
        self._first_said: dict[tuple[str, str], tuple[str, str]] = {}
        self._disputed: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        self._named: defaultdict[str, dict[str, Source]] = defaultdict(dict)
        self._sources: dict[str, Source] = {}
        self._worker = Worker()

    def take(self, statement: Statement, by_patient_id: set[Study] | None) -> None:
        try:
            if statement.path or statement.study_id or by_patient_id is None:
                for study_id, source in self._by_file(statement):
                    self._add(statement, study_id, source, statement.fields)
                    self._named[statement.fields.get(PATIENT_ID, "").casefold()][study_id] = source
            else:
                for study_id, source in self._by_patient(statement, by_patient_id).items():
                    fields = {name: value for name, value in statement.fields.items() if name != PATIENT_ID}
                    # Today's age is not the age at an earlier study, when the patient may have been a child.
                    if AGE in fields and source.header.age is not None and float(fields[AGE]) >= source.header.age:
                        del fields[AGE]
                    self._add(statement, study_id, source, fields)
        except UnusableImage as error:
            self._plan.problems.append(f"{statement.place}: {error}")

    def settle_disputes(self) -> None:
        """Where rows disagree, neither is used, unless one would keep a patient from being sent home."""
        for (study_id, name), values in self._disputed.items():
            if name in RISK_FACTORS or name == AGE:
                self._wanted[study_id][name] = min(values, key=float) if name == AGE else "yes"
            else:
                del self._wanted[study_id][name]

    def keep_first_opinions(self, task: str) -> None:
        """A second annotator's sheet fills gaps and replaces nothing."""
        pairs, name = [], label_field(task)
        for study_id, wanted in self._wanted.items():
            held = self._held(study_id)
            if name in held and name in wanted:
                pairs.append((held[name], wanted[name]))
                if held[name] != wanted[name]:
                    self._plan.conflicts.append(
                        f"{self._plan.names[study_id]}: {held[name]} here, {wanted[name]} there"
                    )
                wanted[second_label_field(task)] = wanted[name]
            for taken in wanted.keys() & held.keys() - {second_label_field(task), LABS}:
                del wanted[taken]
        kappa = cohens_kappa(pairs)
        agreement = f"Both labelled {len(pairs)} studies and disagree on {len(self._plan.conflicts)}"
        self._plan.notes.append(f"{agreement}; Cohen's kappa {'is not defined' if kappa is None else f'{kappa:.2f}'}")

    def stated(self) -> dict[str, tuple[Source, dict[str, str]]]:
        return {study_id: (self._sources[study_id], fields) for study_id, fields in self._wanted.items()}

    def finish(self) -> Plan:
        for study_id, wanted in self._wanted.items():
            held = self._held(study_id)
            self._plan.changes += [
                Change(study_id, name, held.get(name, ""), value)
                for name, value in wanted.items()
                if value != held.get(name, "")
            ]
        return self._plan

    def close(self) -> None:
        self._worker.stop()

    def _held(self, study_id: str) -> dict[str, str]:
        return study.fields if (study := self._records.studies.get(study_id)) else {}

    def _by_file(self, statement: Statement) -> list[tuple[str, Source]]:
        """A study's ID outranks its path, where another film may lie by now."""
        if study := self._records.studies.get(statement.study_id):
            return [(study.id, study.row.source)]
        path = statement.path
        if path is None or not os.path.lexists(path):
            raise UnusableImage(f"there is no file {path}" if path else "it names no file that tbdesk knows")
        row = self._records.rows.get((str(path), ""))
        if (
            row
            and row.study
            and row.source.kind != "unreadable"
            and fingerprint(row.source.files) == row.source.fingerprint
        ):
            found = [(row.study.id, row.source)]
        else:
            sources = (
                [source for source in Finder().find([path]) if source.series and source.path == str(path)]
                if path.is_dir()
                else [describe_image(path)]
            )
            found = [identified(source) for source in sources]
        if statement.study_id:
            found = [(study_id, source) for study_id, source in found if study_id == statement.study_id]
        if not found:
            raise UnusableImage(
                f"{path} is no longer the study that the row is about"
                if statement.study_id
                else f"{path} holds no series"
            )
        if len(found) > 1 and not all(
            source.header.patient_id and source.header[1:4] == found[0][1].header[1:4] for _, source in found
        ):
            raise UnusableImage(f"{path} holds the series of several patients")
        if found[0][1].kind == "unreadable":
            raise UnusableImage(f"{path.name}: {found[0][1].problem}")
        self._plan.sightings += [pair for pair in found if pair[0] not in self._records.studies]
        return found

    def _by_patient(self, statement: Statement, among: set[Study]) -> dict[str, Source]:
        patient_id = statement.fields.get(PATIENT_ID, "")
        if not patient_id:
            raise UnusableImage("it has neither a path nor a patient ID")
        group = self._records.with_patient_id(patient_id)
        found = {study.id: study.row.source for study in group if study in among} | self._named[patient_id.casefold()]
        if not found:
            raise UnusableImage(f"no study here has the patient ID {patient_id}")
        if not are_one_person([*(study.header for study in group), Header(sex=statement.fields.get(SEX, ""))]):
            raise UnusableImage(
                f"the patient ID {patient_id} has more than one name, sex or birth date, so it joins nothing"
            )
        return found

    def _add(self, statement: Statement, study_id: str, source: Source, stated: dict[str, str]) -> None:
        held, wanted, header = self._held(study_id), self._wanted[study_id], source.header
        self._sources[study_id] = source
        self._plan.names[study_id] = os.path.basename(source.path)
        in_file = {PATIENT_ID: header.patient_id, SEX: header.sex, AGE: "" if header.age is None else f"{header.age:g}"}
        fields = {name: value for name, value in stated.items() if name in held or value != in_file.get(name)}
        if statement.mask:
            try:
                data = calls.packed_mask(self._worker, source, statement.mask)
            except UnusableImage as error:
                raise UnusableImage(f"mask {statement.mask.name}: {error}") from error
            fields[MASK] = mask_value(data)
            self._plan.masks[fields[MASK]] = data
            # Corrected slices would otherwise lie over the new mask.
            fields |= {name: "" for name in held if name.startswith(f"{MASK}:")}
        if statement.lesions:
            fields[LESIONS] = pack(
                self._with_lesions(
                    unpack_lesions(wanted.get(LESIONS, held.get(LESIONS, ""))), statement.lesions, source
                )
            )
        for test in statement.tests:
            lab = Lab(test.kind, test.date or test.taken, test.result, test.rifampicin.replace("indeterminate", ""))
            fields[LABS] = pack(with_lab(unpack_labs(fields.get(LABS, wanted.get(LABS, held.get(LABS, "")))), lab))
        for name, value in fields.items():
            first, place = self._first_said.setdefault((study_id, name), (value, statement.place))
            if value != first and name not in self._may_differ:
                self._plan.problems.append(
                    f"{statement.place}: the same study as {place}, with another {field_title(name)}"
                )
                self._disputed[study_id, name].update((first, value))
            wanted[name] = value

    def _with_lesions(self, held: list[Lesion], new: list[Lesion], source: Source) -> list[Lesion]:
        slices, rows, columns = calls.shape_of(self._worker, source)
        for lesion in new:
            left, top, right, bottom = lesion.bounds
            # Published boxes overshoot the edge by a little; by more, they were drawn on another size.
            if (
                min(left / columns, top / rows) < -0.02
                or max(right / columns, bottom / rows) > 1.02
                or not 0 <= lesion.slice < slices
            ):
                raise UnusableImage(f"a box lies outside the image, which is {columns} x {rows} px")
        return list(dict.fromkeys([*held, *new]))
