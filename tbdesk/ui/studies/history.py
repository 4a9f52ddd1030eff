"""The history of the current study."""

from datetime import datetime

from PySide6.QtWidgets import QWidget

from tbdesk.desk.worklist.lists import display_name
from tbdesk.domain.annotations import field_title, value_title
from tbdesk.domain.language import tr
from tbdesk.ui import dialogs, widgets
from tbdesk.ui.session import Session


def show_history(parent: QWidget, session: Session) -> None:
    def restore() -> None:
        with session.attempt():
            session.desk.editor.restore_to_before(study, edits[: table.currentRow() + 1])

    session.leaving.emit()
    if (row := session.current) is None:
        return
    with session.attempt():
        study = session.desk.study_of(row)
        edits = session.desk.editor.history(study)
        rows = [
            (
                datetime.fromisoformat(made).astimezone().strftime("%Y-%m-%d %H:%M:%S"),
                reader,
                field_title(field),
                value_title(field, old),
                value_title(field, new),
            )
            for (_, field, old, new), reader, made in edits
        ]
        table = widgets.Table([(tr("When"), tr("Who"), tr("What"), tr("Before"), tr("After")), *rows])
        table.selectRow(0)
        name = widgets.label(display_name(row), "strong")
        if edits:
            dialogs.show(parent, tr("History"), [name, table], tr("Restore to before the chosen edit"), restore)
        else:
            nothing = widgets.label(tr("No label, note, lesion or mask of this study has been edited."))
            dialogs.show(parent, tr("History"), [name, nothing]).resize(460, 140)
