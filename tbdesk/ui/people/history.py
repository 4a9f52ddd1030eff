"""The history of a person's records, and deleting the person."""

from datetime import datetime

from PySide6.QtWidgets import QCheckBox, QHeaderView, QWidget

from tbdesk.desk.people.edit import Edit
from tbdesk.domain.language import tr, tr_n
from tbdesk.domain.people.records import Chart
from tbdesk.domain.people.wording import describe_change
from tbdesk.ui import widgets
from tbdesk.ui.people.form import PersonDialog, chart_of
from tbdesk.ui.session import Session

_MOST_PATHS = 4


def show_history(parent: QWidget, session: Session, person_id: str) -> None:
    with session.attempt():
        HistoryDialog(parent, session, chart_of(session, person_id)).open()


def delete_person(parent: QWidget, session: Session, person_id: str) -> None:
    with session.attempt():
        DeleteDialog(parent, session, chart_of(session, person_id)).open()


class HistoryDialog(PersonDialog):
    def __init__(self, parent: QWidget, session: Session, chart: Chart) -> None:
        super().__init__(parent, session, chart.person, tr("History"), width=820)
        self._edits = self.people.history(chart.person.id)
        self._positions, rows = [], [(tr("When"), tr("Who"), tr("What"))]
        for position, (change, reader, made) in enumerate(self._edits):
            if what := describe_change(change, name_hiv=True):
                self._positions.append(position)
                rows.append((datetime.fromisoformat(made).astimezone().strftime("%Y-%m-%d %H:%M"), reader, what))
        self.table = widgets.Table(rows)
        self.table.setTabKeyNavigation(False)
        self.table.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.verticalHeader().setMinimumSectionSize(30)
        self.table.setMinimumHeight(320)
        self.table.selectRow(0)
        self.body.addWidget(self.table, 1)
        self.cancel.setText(tr("Close"))
        self.add_button(tr("Restore to before the chosen edit"), self._restore).setEnabled(bool(self._positions))
        self.table.setFocus()

    def _restore(self) -> None:
        def write(edit: Edit) -> str:
            edit.take_back([each.change for each in self._edits[: self._positions[chosen] + 1]])
            return tr("Restored the record of {name}", name=name)

        chosen, name = max(self.table.currentRow(), 0), self.name
        question = tr_n(
            "Take back the last {count} change to the record of {name}?",
            "Take back the last {count} changes to the record of {name}?",
            chosen + 1,
            name=name,
        )
        self.submit(write, question)


class DeleteDialog(PersonDialog):
    def __init__(self, parent: QWidget, session: Session, chart: Chart) -> None:
        from tbdesk.desk.models.modelling import Modelling  # Slow to load.

        super().__init__(parent, session, chart.person, tr("Delete this person"), width=560)
        self._modelling = Modelling(session.desk)
        study_ids = {study.id for study in (*chart.studies, *chart.set_aside)}
        lines = [
            tr(
                "Everything that tbdesk holds of them goes, from the workspace and its automatic backups. "
                "Visits: {visits}. Studies: {studies}. Tests: {tests}.",
                visits=len(chart.visits),
                studies=len(study_ids),
                tests=len(chart.tests),
            ),
            tr(
                "Images that tbdesk received over the network are deleted too. Other image files stay, "
                "and so do your own backups and exports, and what a PACS holds."
            ),
        ]
        known = filter(None, map(session.desk.records.studies.get, sorted(study_ids)))
        if paths := [study.row.source.path for study in known][:_MOST_PATHS]:
            warning = tr("If you open their image files again, they come back, with no history. Remove the files too:")
            lines.append("\n".join([warning, *paths]))
        for bundle in self._modelling.holding_pixels_of(study_ids):
            lines.append(tr("The model {name} holds their film, and will be deleted too.", name=bundle.name))
        self.form.addRow(widgets.label("\n\n".join(lines)))
        if (case := self.people.case(self.person.id)) and case.due.causes:
            self.form.addRow(widgets.label(tr("They are still due for: {step}.", step=case.due.step.title), "danger"))
        self.understood = QCheckBox(tr("I understand that this cannot be undone"))
        self.form.addRow(self.understood)
        self.delete = self.add_button(tr("Delete"), self._delete)
        self.delete.setEnabled(False)
        self.understood.toggled.connect(self.delete.setEnabled)
        self.cancel.setFocus()

    def _delete(self) -> None:
        self._modelling.erase_person(self.person.id)
        self.session.said.emit(tr("The person was deleted"))
        self.session.content_changed.emit()
        self.accept()
