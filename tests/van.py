"""A screening van for tests of people. Its films are headers with stored scores, so nothing is read or screened."""

import itertools
from dataclasses import replace

from tbdesk.domain.findings import Finding
from tbdesk.domain.language import Message
from tbdesk.domain.people.records import Decision, Ending, Identifier, LabTest, Person, Visit
from tbdesk.domain.results import NotScreened, Screened
from tbdesk.domain.study import Header, Source
from tbdesk.domain.thresholds import Thresholds
from tbdesk.imaging.findings import Findings

DAY = "2026-03-02"
SCORES = {"normal": 0.01, "review": 0.5, "tb": 0.9}


class Van:
    def __init__(self, desk):
        self.desk, self.people = desk, desk.people
        self._numbers = itertools.count()

    def film(self, patient_id="", shows="normal", findings=(), admit=True, image_key="", **header):
        """`shows` is normal, review, tb or spoiled."""
        name = f"film{next(self._numbers)}"
        header = Header("xray", patient_id, **{"date": DAY, "instance_uid": "1.2"} | header)
        source = Source(f"/{name}", "", "dicom", (f"/{name}",), "", header, image_key=image_key)
        [study_id] = self.desk.records.store.remember([(name, source)], admit=admit)
        self.desk.catch_up()
        return self.screen(self.desk.records.studies[study_id], shows, findings)

    def screen(self, study, shows, findings=()):
        result = NotScreened(Message("The lungs were not found"))
        if shows in SCORES:
            present = tuple(Finding(kind, 0.9, 0.5) for kind in findings)
            result = Screened(SCORES[shows], "m", "hash", Thresholds(0.1, 0.8), findings=present)
        records = self.desk.records
        records.store.store(study.id, self.desk.models.key, records.inputs_key(study), Findings(result))
        self.desk.catch_up()
        return study

    def register(self, patient_id, date=DAY, **stated):
        own = {name: stated.pop(name) for name in list(stated) if name in Person.__slots__}
        with self.people.edit() as edit:
            person = Person(identifiers=(Identifier(patient_id),), **own)
            return edit.register(person, Visit(person_id="", date=date, **stated))

    def state(self, who, **stated):
        """Corrects the person, or their latest visit."""
        with self.people.edit() as edit:
            for name, value in stated.items():
                chart = self.chart(who)
                edit.update(replace(chart.person if name in Person.__slots__ else chart.visits[-1], **{name: value}))

    def specimen(self, who, **details):
        with self.people.edit() as edit:
            return edit.take_specimen(id_of(who), **{"taken": DAY} | details)

    def result(self, who, result, **details):
        with self.people.edit() as edit:
            return edit.add_result(LabTest(person_id=id_of(who), result=result, **{"reported": DAY} | details))

    def decide(self, study, verdict):
        with self.people.edit() as edit:
            return edit.decide(Decision(person_id="", study_id=study.id, verdict=verdict))

    def end(self, who, kind, **details):
        with self.people.edit() as edit:
            return edit.end(Ending(person_id=id_of(who), kind=kind, **{"date": DAY} | details))

    def do(self, action, *arguments, **options):
        with self.people.edit() as edit:
            return getattr(edit, action)(*arguments, **options)

    def chart(self, who):
        return self.people.chart(id_of(who))

    def step(self, who):
        return self.people.case(id_of(who)).due.step.code


def id_of(who):
    """Takes a study or a person."""
    return getattr(who, "person_id", None) or who.id


def outcomes(*studies):
    return [study.outcome.code for study in studies]
