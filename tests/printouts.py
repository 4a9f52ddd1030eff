"""Short ways to fill a workspace with people, and to read what is printed of them."""

import subprocess

from tbdesk.domain.people.records import Decision, Identifier, LabTest, Person, Visit
from tbdesk.imaging.drawn_files import dicom
from tbdesk.imaging.phantoms import chest
from tbdesk.reports import printing


def film(path, seed, sick=False, **tags):
    usual = {"StudyInstanceUID": f"1.2.{seed + 1}", "SeriesInstanceUID": f"1.3.{seed + 1}", "PatientID": f"P{seed}"}
    return dicom(path, chest(seed, sick), **usual | tags)


def register(desk, patient_id, visit=None, **facts):
    """Returns the stored person. `visit` and `facts` are fields of their visit and their own."""
    with desk.people.edit() as edit:
        person = Person(identifiers=(Identifier(patient_id),), **facts)
        return edit.register(person, Visit(person_id="", **{"date": ""} | (visit or {})))


def study_of(desk, patient_id):
    desk.catch_up()
    return next(study for study in desk.records.studies.values() if study.header.patient_id == patient_id)


def decide(desk, study, verdict, **fields):
    with desk.people.edit() as edit:
        edit.decide(Decision(person_id=study.person_id, study_id=study.id, verdict=verdict, **fields))


def add_result(desk, person_id, result, **fields):
    with desk.people.edit() as edit:
        edit.add_result(LabTest(person_id=person_id, result=result, **fields))


def text_of(pdf):
    return subprocess.run(["pdftotext", "-layout", pdf, "-"], capture_output=True, text=True, check=True).stdout


def words_of(page):
    return " ".join(printing.document(page).toPlainText().split())


def dicom_errors(path):
    found = subprocess.run(["dciodvfy", path], capture_output=True, text=True, errors="replace").stderr
    assert "SCImage" in found or "ComprehensiveSR" in found
    return [line for line in found.splitlines() if line.startswith("Error")]


def item_in(report, name):
    """Returns the item of a structured report whose concept has this code."""
    return next(item for item in report.ContentSequence if item.ConceptNameCodeSequence[0].CodeValue == name)


def code_in(report, name):
    return item_in(report, name).ConceptCodeSequence[0].CodeValue
