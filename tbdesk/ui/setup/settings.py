"""The settings dialog. Nothing is changed until all of it can be."""

import contextlib

from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QTabWidget,
    QWidget,
)

from tbdesk.desk.settings import SHARES, setting_text
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import tr
from tbdesk.domain.peers import checked_title, parse_pacs
from tbdesk.ui import widgets
from tbdesk.ui.session import Session

# Each page's note, and each setting's title and hint.
_PAGES = {
    tr("Clinic"): (
        tr(
            "The MDR rates start as WHO's for the world in 2019; the other figures start as placeholders. "
            "Enter your own."
        ),
        {
            "clinic": (tr("Clinic's name"), tr("Printed on every report")),
            "reader": (tr("Reader's name"), tr("Recorded with each edit")),
            "prevalence": (tr("TB among those screened, %"), ""),
            "mdr_if_new": (tr("MDR among new TB cases, %"), ""),
            "mdr_if_treated": (tr("MDR among those treated before, %"), ""),
            "treated_share": (tr("TB cases who were treated before, %"), ""),
            "test_cost": (tr("Cost of a sputum test"), ""),
            "film_cost": (tr("Cost of a film"), ""),
        },
    ),
    tr("X-ray machine"): (
        tr(
            "New films are screened while tbdesk is open, and listed under “X-ray machine”. "
            "DICOM is not encrypted: use it only on the clinic's own network."
        ),
        {
            "watched_folder": (tr("Watched folder"), tr("Where the machine saves its films")),
            "receive": (tr("Receive films over the network"), ""),
            "senders": (tr("Only from"), tr("Such as XRAY1@192.168.1.20, CT@192.168.1.21")),
            "ae_title": (tr("This computer's AE title"), ""),
            "port": (tr("Port"), ""),
        },
    ),
    tr("PACS"): (
        tr(
            "A result goes into its own study as a picture and a report. What cannot be sent waits, and is tried again."
        ),
        {
            "pacs": (tr("PACS"), tr("Such as PACS@192.168.1.5:104")),
            "send_results": (tr("Send the result of each new film from the X-ray machine"), ""),
        },
    ),
}


class SettingsDialog(QDialog):
    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent)
        self._session = session
        self.setWindowTitle(tr("Settings"))
        self.fields: dict[str, QLineEdit | QCheckBox] = {}
        self.tabs, self.message = QTabWidget(), widgets.label(role="warning")
        extras = {"watched_folder": (tr("Choose…"), self._choose_folder), "pacs": (tr("Test"), self._test_pacs)}
        values = session.desk.settings._replace(reader=session.desk.editor.reader)._asdict()
        for page, (note, settings) in _PAGES.items():
            form = QFormLayout()
            for name, (title, hint) in settings.items():
                if isinstance(value := values[name], bool):
                    self.fields[name] = box = QCheckBox(title)
                    box.setChecked(value)
                    form.addRow(box)
                else:
                    self.fields[name] = line = QLineEdit(setting_text(100 * value if name in SHARES else value))
                    line.setPlaceholderText(hint)
                    form.addRow(title, widgets.row(line, *([widgets.button(*extras[name])] if name in extras else [])))
            self.tabs.addTab(widgets.holder(widgets.column(form, widgets.label(note, "quiet"), None, margin=10)), page)
        self._shown = self._texts()
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Save | QDialogButtonBox.StandardButton.Cancel)
        buttons.accepted.connect(self._save)
        buttons.rejected.connect(self.reject)
        self.setLayout(widgets.column(self.tabs, self.message, buttons, margin=10))
        self.resize(640, 430)
        self.finished.connect(self.deleteLater)

    def _texts(self) -> dict[str, str]:
        texts = {
            name: setting_text(field.isChecked()) if isinstance(field, QCheckBox) else field.text().strip()
            for name, field in self.fields.items()
        }
        return texts | {name: f"{texts[name].removesuffix('%')}%" for name in SHARES if texts[name]}

    def _save(self) -> None:
        try:
            self._session.desk.change_settings(
                {name: text for name, text in self._texts().items() if text != self._shown[name]}
            )
        except UserError as error:
            self.message.setText(str(error))
        else:
            self._session.content_changed.emit()
            self.accept()

    def _choose_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, tr("Watched folder")):
            self.fields["watched_folder"].setText(folder)

    def _test_pacs(self) -> None:
        def echo(texts: dict[str, str]) -> str:
            from tbdesk.pacs.sender import Sender  # pynetdicom is slow to load.

            try:
                if (pacs := parse_pacs(texts["pacs"])) is None:
                    return tr("Enter the PACS first")
                with contextlib.closing(Sender(checked_title(texts["ae_title"]), pacs)) as sender:
                    sender.echo()
            except UserError as error:
                return str(error)
            return tr("The PACS answers")

        async def run() -> None:
            self.message.setText(await self._session.desk.run(echo, self._texts()))

        self.message.setText(tr("Calling the PACS…"))
        task = self._session.spawn(run())
        self.finished.connect(lambda: task.cancel())
