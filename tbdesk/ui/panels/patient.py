"""Facts about the patient, laboratory results and follow-up."""

from collections.abc import Callable
from datetime import date

from PySide6.QtCore import QDate, Qt
from PySide6.QtWidgets import QDateEdit, QDialog, QDialogButtonBox, QFormLayout, QLineEdit, QListWidget, QWidget

from tbdesk.desk.worklist.lists import display_name
from tbdesk.desk.worklist.records import Row
from tbdesk.domain.annotations import (
    AGE,
    FOLLOW_UP,
    FOLLOW_UP_STAGES,
    LABS,
    PATIENT_ID,
    SEX,
    field_title,
    pack,
    unpack_labs,
    with_lab,
)
from tbdesk.domain.facts import LAB_DAYS, LAB_RESULTS, RESISTANCES, RISK_FACTORS, Lab
from tbdesk.domain.language import tr
from tbdesk.sheets import cells
from tbdesk.ui import widgets
from tbdesk.ui.session import Session
from tbdesk.ui.wording import SEXES, WORDS, titles

_SHARED_ID = tr("Another study has this ID with another name, sex or birth date. Correct the wrong one.")
_TESTS = ("Xpert", "Smear", "Culture", "Truenat", "LAM", "Other")


class FieldEdit(QLineEdit):
    """Saves to the study that it was showing, even if the selection has moved on."""

    def __init__(
        self, session: Session, field: str, shown: Callable[[Row], str], parse: Callable[[str], str] = str.strip
    ) -> None:
        super().__init__()
        self._session, self._field, self._shown, self._parse = session, field, shown, parse
        self._row: Row | None = None
        self.editingFinished.connect(self._save)
        self.returnPressed.connect(self.clearFocus)
        session.leaving.connect(self._save)
        session.current_changed.connect(self.clearFocus)
        session.current_changed.connect(self._show)
        session.content_changed.connect(self._show)

    def _show(self) -> None:
        if not (self.isModified() and self._row is self._session.current):
            self._row = self._session.current
            text = self._shown(self._row) if self._row else ""
            if text != self.text() or self.isModified():
                self.setText(text)

    def _save(self) -> None:
        if self.isModified() and self._row:
            self.setModified(False)
            try:
                self._session.set_field(self._field, self._parse(self.text()), self._row)
            except ValueError as error:
                self._session.failed.emit(tr("Not saved: {error}").format(error=error))
            self._show()


class LabDialog(QDialog):
    def __init__(self, parent: QWidget, name: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("Laboratory result"))
        self.test = widgets.Choice({test: test for test in _TESTS})
        self.date = QDateEdit(QDate.currentDate())
        self.date.setDisplayFormat("yyyy-MM-dd")
        self.date.setCalendarPopup(True)
        self.outcome = widgets.Choice({result: WORDS[result] for result in reversed(LAB_RESULTS)})
        self.resistance = widgets.Choice({"": tr("Not tested")} | {word: WORDS[word] for word in RESISTANCES})
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Save | QDialogButtonBox.StandardButton.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        form = QFormLayout(self)
        form.addRow(widgets.label(name, "strong"))
        for title, widget in (
            (tr("Test"), self.test),
            (tr("Sample taken"), self.date),
            (tr("Result"), self.outcome),
            (tr("Rifampicin"), self.resistance),
        ):
            widget.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
            form.addRow(title, widget)
        form.addRow(buttons)

    @property
    def lab(self) -> Lab:
        return Lab(
            self.test.value, date(*self.date.date().getDate()).isoformat(), self.outcome.value, self.resistance.value
        )


class PatientPanel(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.patient_id = FieldEdit(session, PATIENT_ID, lambda row: row.header.patient_id)
        self.age = FieldEdit(
            session, AGE, lambda row: "" if row.header.age is None else f"{row.header.age:g}", cells.age
        )
        self.age.setPlaceholderText(tr("Years, or “8 months”"))
        self.sex = widgets.Choice({"": tr("Not recorded")} | SEXES)
        self.answers = {field: widgets.Segments({"yes": tr("Yes"), "no": tr("No")}) for field in RISK_FACTORS}
        self.follow_up = widgets.Choice({"": tr("Not started")} | titles(FOLLOW_UP_STAGES))
        self.warning, self.joined = widgets.label(role="warning"), widgets.label(role="quiet")
        self.labs = QListWidget()
        self.labs.setWordWrap(True)
        self.labs.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.labs.setFixedHeight(84)
        form = QFormLayout()
        form.addRow(tr("Patient ID"), self.patient_id)
        form.addRow(tr("Age"), self.age)
        self._choices: dict[str, widgets.Choice | widgets.Segments] = {
            SEX: self.sex,
            **self.answers,
            FOLLOW_UP: self.follow_up,
        }
        for field, widget in self._choices.items():
            form.addRow(field_title(field), widget)
            widget.chosen.connect(lambda value, field=field: session.set_field(field, value))
        lab_buttons = widgets.row(
            widgets.button(tr("Add result…"), self.ask_for_lab), widgets.button(tr("Remove"), self._remove_lab)
        )
        self.setLayout(
            widgets.column(
                form,
                self.warning,
                widgets.heading(tr("Laboratory")),
                self.labs,
                lab_buttons,
                self.joined,
                None,
                margin=10,
            )
        )
        session.current_changed.connect(self._show)
        session.content_changed.connect(self._show)
        self._show()

    def ask_for_lab(self) -> LabDialog:
        row = self._session.current
        assert row
        dialog = LabDialog(self, display_name(row))
        dialog.accepted.connect(
            lambda: self._session.set_field(LABS, pack(with_lab(unpack_labs(row.field(LABS)), dialog.lab)), row)
        )
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()
        return dialog

    def _remove_lab(self) -> None:
        row, index = self._session.current, self.labs.currentRow()
        if row and index >= 0:
            self._session.set_field(
                LABS, pack(lab for number, lab in enumerate(unpack_labs(row.field(LABS))) if number != index)
            )

    def _show(self) -> None:
        row, study, records = self._session.current, self._session.study, self._session.desk.records
        self.setEnabled(row is not None)
        for field, widget in self._choices.items():
            widget.show_value("" if row is None else row.header.sex if field == SEX else row.field(field))
        own = unpack_labs(row.field(LABS)) if row else []
        applying = study.facts.labs if study else ()
        self.labs.clear()
        self.labs.addItems(
            [
                " ".join(filter(None, lab))
                + ("" if lab in applying else tr(" (over {value} days from this study)").format(value=LAB_DAYS))
                for lab in own
            ]
        )
        joined = [
            tr(RISK_FACTORS[field])
            for field in RISK_FACTORS
            if study and getattr(study.facts, field) and not study.fields.get(field)
        ]
        joined += [" ".join(filter(None, lab)) for lab in applying if lab not in own]
        widgets.show_text(
            self.joined,
            tr("From this patient's other studies: {joined}.").format(joined="; ".join(joined)) if joined else "",
        )
        is_shared = study and len(records.with_patient_id(study.header.patient_id)) > len(records.same_patient(study))
        widgets.show_text(
            self.warning,
            _SHARED_ID if is_shared else "",
        )
