"""Taking a specimen, and typing or correcting its result."""

from dataclasses import replace

from PySide6.QtWidgets import QWidget

from tbdesk.desk.people.edit import Edit
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message, tr
from tbdesk.domain.people.records import GRADES, RIFAMPICIN, TEST_RESULTS, Chart, LabTest, today
from tbdesk.ui import widgets
from tbdesk.ui.people import pages
from tbdesk.ui.people.fields import Answer, DateField, Text
from tbdesk.ui.people.form import PersonDialog, chart_of
from tbdesk.ui.people.wording import TEST_KINDS, kind_text, result_text, specimen_text
from tbdesk.ui.session import Session
from tbdesk.ui.wording import titles

_XPERT_GRADES, _SMEAR_GRADES = tuple(GRADES)[:4], tuple(GRADES)[4:]
_GRADES_BY_KIND = {"xpert": _XPERT_GRADES, "truenat": _XPERT_GRADES, "smear": _SMEAR_GRADES}


def take_specimen(parent: QWidget, session: Session, person_id: str) -> None:
    with session.attempt():
        SpecimenDialog(parent, session, chart_of(session, person_id)).open()


def enter_result(parent: QWidget, session: Session, person_id: str, test_id: str = "") -> None:
    """Opens the test that is named, or else the oldest that is awaited, or else a new one."""
    with session.attempt():
        ResultDialog(parent, session, chart_of(session, person_id), test_id).open()


def _kind_choice(kind: str = "Xpert") -> widgets.Choice:
    choice = widgets.Choice(titles(TEST_KINDS) | {kind: kind_text(kind)})
    choice.show_value(kind)
    return choice


class SpecimenDialog(PersonDialog):
    def __init__(self, parent: QWidget, session: Session, chart: Chart) -> None:
        super().__init__(parent, session, chart.person, tr("Take a specimen"))
        self._parent = parent
        self.kind, self.taken = _kind_choice(), DateField(today())
        self.number = Text(hint=tr("Leave empty, and tbdesk gives one"))
        for test in chart.tests:
            if test.is_awaited:
                text = tr("Already at the laboratory: {specimen}", specimen=specimen_text(test))
                self.form.addRow(widgets.label(text, "warning"))
        self.add_row(tr("Specimen number"), self.number)
        self.add_row(tr("Test"), self.kind)
        self.add_row(tr("Taken on"), self.taken)
        self.add_button(tr("Save"), lambda: self.submit(self._write))
        self.add_button(tr("Save and print the slip"), lambda: self.submit(self._write, then=self._print), True)
        self.number.setFocus()

    def _write(self, edit: Edit) -> str:
        self._test = edit.take_specimen(self.person.id, self.kind.value, self.number.value, self.taken.value)
        return tr("Specimen {number} was taken from {name}", number=self._test.specimen, name=self.name)

    def _print(self) -> None:
        pages.print_request(self._parent, self.session, self._test)


class ResultDialog(PersonDialog):
    repeats_entry = True

    def __init__(self, parent: QWidget, session: Session, chart: Chart, test_id: str) -> None:
        super().__init__(parent, session, chart.person, tr("Laboratory result"), width=600)
        self._parent = parent
        self._new = LabTest(person_id=self.person.id, kind="Xpert", taken=today())
        self._tests = {test.id: test for test in (*chart.tests, self._new)}
        listed = {test.id: f"{specimen_text(test)} – {result_text(test)}" for test in chart.tests}
        self.which = widgets.Choice(listed | {self._new.id: tr("A specimen that is not recorded here")})
        self.number, self.kind, self.taken, self.reported = Text(), _kind_choice(), DateField(""), DateField("")
        results = {code: tr(title) for code, title in TEST_RESULTS.items() if code != "pending"}
        self.outcome = Answer(results | {"pending": tr(TEST_RESULTS["pending"])}, empty="")
        self.grade, self.rifampicin = Answer(titles(GRADES), empty=""), Answer(titles(RIFAMPICIN), empty="")
        self.grade.following = self.rifampicin
        self.correcting = widgets.label(tr("You are correcting a result. The old one stays in the history."), "warning")
        self.add_row(tr("Specimen"), self.which)
        self.add_row(tr("Specimen number"), self.number)
        self.add_row(tr("Test"), self.kind)
        self.add_row(tr("Taken on"), self.taken)
        self.add_row(tr("Result"), self.outcome)
        self.add_row(tr("Grade"), self.grade)
        self.add_row(tr("Rifampicin"), self.rifampicin)
        self.add_row(tr("Reported on"), self.reported)
        self.form.addRow(self.correcting)
        self.form.setRowVisible(self.which, bool(chart.tests))
        self.remove = self.add_button(tr("Remove…"), self._remove)
        self.slip = self.add_button(tr("Print the slip…"), self._print)
        self.add_button(tr("Save"), lambda: self.submit(self._write), is_default=True)
        awaited = next((test.id for test in chart.tests if test.is_awaited), self._new.id)
        self.which.show_value(test_id if test_id in self._tests else awaited)
        self.which.chosen.connect(self._show_test)
        self.kind.chosen.connect(self._offer_grades)
        self._show_test()
        self.outcome.setFocus()

    @property
    def _test(self) -> LabTest:
        return self._tests[self.which.value]

    def _show_test(self) -> None:
        test = self._test
        self.number.setText(test.specimen)
        self.kind.offer(titles(TEST_KINDS) | {test.kind: kind_text(test.kind)})
        self.kind.show_value(test.kind)
        self.taken.show_value(test.taken)
        self.reported.show_value(today() if test.is_awaited else test.reported)
        self.outcome.show_value("" if test.is_awaited else test.result)
        self.grade.show_value(test.grade)
        self.rifampicin.show_value(test.rifampicin)
        self._offer_grades()
        self.correcting.setVisible(not test.is_awaited)
        self.remove.setVisible(test is not self._new)
        self.slip.setVisible(test is not self._new and test.is_awaited)

    def _offer_grades(self) -> None:
        kind = self.kind.value.casefold()
        grades = next((grades for word, grades in _GRADES_BY_KIND.items() if word in kind), ())
        if self.kind.value == self._test.kind and self._test.grade:
            grades = (*grades, self._test.grade)
        self.grade.offer_only(grades)
        self.form.setRowVisible(self.grade, bool(grades))

    def _write(self, edit: Edit) -> str:
        if not self.outcome.value:
            raise UserError(Message("Choose the result"))
        test = replace(
            self._test,
            specimen=self.number.value,
            kind=self.kind.value,
            taken=self.taken.value,
            result=self.outcome.value,
            grade=self.grade.value,
            rifampicin=self.rifampicin.value,
            reported="" if self.outcome.value == "pending" else self.reported.value,
        )
        if self._test is self._new:
            edit.add_result(test)
        else:
            self.check_unchanged(self._test)
            edit.update(test)
        return tr("Result of {name}: {result}", name=self.name, result=result_text(test))

    def _remove(self) -> None:
        def write(edit: Edit) -> str:
            self.check_unchanged(self._test)
            edit.remove(self._test)
            return tr("Removed a test of {name}", name=self.name)

        self.submit(
            write,
            tr("Remove this test of {name}?\n{test}", name=self.name, test=self.which.currentText()),
        )

    def _print(self) -> None:
        self.reject()
        pages.print_request(self._parent, self.session, self._test)
