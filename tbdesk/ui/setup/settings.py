"""The settings dialog. Nothing is changed until all of it can be."""

from collections.abc import Mapping
from typing import NamedTuple

from PySide6.QtWidgets import QCheckBox, QDialog, QDialogButtonBox, QFormLayout, QLineEdit, QTabWidget, QWidget

from tbdesk.desk.settings import SHARES, setting_text
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import available_languages, tr
from tbdesk.domain.people.steps import READING_POLICIES, NextStep
from tbdesk.ui import files, widgets
from tbdesk.ui.session import Session
from tbdesk.ui.wording import titles

_PERCENTAGES = {*SHARES, "test_share"}
_NUMBER_PX = 90


class Field(NamedTuple):
    name: str
    title: str
    hint: str = ""
    choices: Mapping[str, str] | None = None


class Page(NamedTuple):
    title: str
    fields: list[Field]
    note: str


def _pages() -> list[Page]:
    return [
        Page(
            tr("Clinic"),
            [
                Field("clinic", tr("Clinic's name"), tr("Printed on every report")),
                Field("site", tr("Today's site"), tr("Where you are screening; new visits take it")),
                Field("reader", tr("Your name"), tr("Recorded with each decision")),
                Field("language", tr("Language"), choices={"": tr("As this computer"), **available_languages()}),
                Field("reading", tr("Studies that wait for a reader"), choices=titles(READING_POLICIES)),
                Field("test_share", tr("Normal films drawn at random for a test, %")),
            ],
            tr("Translations were made by a language model, and nobody has reviewed them."),
        ),
        Page(
            tr("Overdue days"),
            [Field(f"days_to_{step.code}", step.title) for step in NextStep if step is not NextStep.NONE],
            tr("A step is overdue when it has waited for more than this number of days."),
        ),
        Page(
            tr("Local figures"),
            [
                Field("prevalence", tr("TB among those screened, %")),
                Field("mdr_if_new", tr("MDR among new TB cases, %")),
                Field("mdr_if_treated", tr("MDR among those treated before, %")),
                Field("treated_share", tr("TB cases who were treated before, %")),
                Field("test_cost", tr("Cost of a sputum test")),
                Field("film_cost", tr("Cost of a film")),
            ],
            tr(
                "The MDR rates start as WHO's for the world in 2019; the other figures start as placeholders. "
                "Enter your own."
            ),
        ),
        Page(
            tr("X-ray machine"),
            [
                Field("watched_folder", tr("Watched folder"), tr("Where the machine saves its films")),
                Field("receive", tr("Receive films over the network")),
                Field("modality_worklist", tr("Offer today's registered people to the X-ray machine")),
                Field("senders", tr("Only from"), tr("Such as XRAY1@192.168.1.20, CT@192.168.1.21")),
                Field("ae_title", tr("This computer's AE title")),
                Field("port", tr("Port")),
            ],
            tr(
                "New films are screened while tbdesk is open, and listed under “X-ray machine”. "
                "DICOM is not encrypted: use it only on the clinic's own network."
            ),
        ),
        Page(
            tr("PACS"),
            [
                Field("pacs", tr("PACS"), tr("Such as PACS@192.168.1.5:104")),
                Field("send_results", tr("Send the result of each new film from the X-ray machine")),
            ],
            tr(
                "A result goes into its own study as a picture and a report. "
                "What cannot be sent waits, and is tried again."
            ),
        ),
    ]


class SettingsDialog(QDialog):
    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent)
        self._session = session
        self.setWindowTitle(tr("Settings"))
        self.fields: dict[str, QLineEdit | QCheckBox | widgets.Choice] = {}
        self.tabs, self.message = QTabWidget(usesScrollButtons=False), widgets.label(role="warning")
        values = session.desk.settings._replace(reader=session.desk.editor.reader)._asdict()
        for page in _pages():
            form = QFormLayout(verticalSpacing=8, horizontalSpacing=14)
            for field in page.fields:
                self._add_field(form, field, values[field.name])
            layout = widgets.column(form, widgets.label(page.note, "quiet"), None, margin=12, spacing=12)
            self.tabs.addTab(widgets.holder(layout), page.title)
        self._shown = self._texts()
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Save | QDialogButtonBox.StandardButton.Cancel)
        buttons.accepted.connect(self._save)
        buttons.rejected.connect(self.reject)
        self.setLayout(widgets.column(self.tabs, self.message, buttons, margin=12))
        self.resize(700, 470)
        self.finished.connect(self.deleteLater)

    def _add_field(self, form: QFormLayout, field: Field, value: object) -> None:
        if isinstance(value, bool):
            self.fields[field.name] = box = QCheckBox(field.title)
            box.setChecked(value)
            form.addRow(box)
        elif field.choices:
            self.fields[field.name] = choice = widgets.Choice(field.choices)
            choice.show_value(value if value in field.choices else next(iter(field.choices)))
            form.addRow(field.title, choice)
        else:
            shown = 100 * value if field.name in _PERCENTAGES and isinstance(value, float) else value
            self.fields[field.name] = line = QLineEdit(setting_text(shown), placeholderText=field.hint)
            parts: list[widgets.Part] = [line]
            if not isinstance(value, str):
                line.setFixedWidth(_NUMBER_PX)
                parts.append(None)
            elif field.name == "watched_folder":
                parts.append(widgets.button(tr("Choose…"), lambda: self._choose_folder(line)))
            elif field.name == "pacs":
                parts.append(widgets.button(tr("Test the connection"), self._test_pacs))
            form.addRow(field.title, widgets.row(*parts))

    def _texts(self) -> dict[str, str]:
        texts = {}
        for name, field in self.fields.items():
            if isinstance(field, QCheckBox):
                texts[name] = setting_text(field.isChecked())
            elif isinstance(field, widgets.Choice):
                texts[name] = field.value
            else:
                text = field.text().strip()
                texts[name] = f"{text.removesuffix('%')}%" if text and name in _PERCENTAGES else text
        return texts

    def _save(self) -> None:
        changes = {name: text for name, text in self._texts().items() if text != self._shown[name]}
        try:
            self._session.desk.change_settings(changes)
        except UserError as error:
            self.message.setText(str(error))
            return
        self._session.content_changed.emit()
        self.accept()
        if "language" in changes:
            self._session.noted.emit(tr("The language changes when you next start tbdesk."))

    def _choose_folder(self, line: QLineEdit) -> None:
        if folder := files.choose_folder(self, tr("Watched folder")):
            line.setText(str(folder))

    def _test_pacs(self) -> None:
        from tbdesk.desk.feed.sending import check_pacs

        async def run(texts: dict[str, str]) -> None:
            try:
                self.message.setText(await self._session.desk.run(check_pacs, texts["ae_title"], texts["pacs"]))
            except UserError as error:
                self.message.setText(str(error))

        self.message.setText(tr("Calling the PACS…"))
        task = self._session.spawn(run(self._texts()))
        self.finished.connect(lambda: task.cancel())
