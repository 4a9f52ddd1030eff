"""The line above the film that says whose it is."""

import os

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLabel, QWidget

from tbdesk.desk.worklist.context import Context
from tbdesk.desk.worklist.lists import display_name
from tbdesk.desk.worklist.records import Row, Study
from tbdesk.domain.language import tr
from tbdesk.domain.people.records import VERDICTS
from tbdesk.ui import icons, widgets
from tbdesk.ui.studies.lines import outcome_mark
from tbdesk.ui.theme import WARNING
from tbdesk.ui.wording import patient_line, person_text, score_text

_MOST_NAMED = 2  # The list and the dialog name the rest.


class Banner(QWidget):
    earlier_wanted = Signal()
    identity_wanted = Signal()
    person_wanted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.name, self.details = widgets.label(role="strong"), widgets.clipped_label("quiet")
        self.name.setMinimumWidth(120)
        self.outcome = widgets.label(wrap=False)
        self.earlier = widgets.button(tr("Earlier"), self.earlier_wanted.emit, "history", "link")
        self.earlier.setToolTip(tr("Compare with the earlier study"))
        self.can_edit_people = False
        self.whose = widgets.button(
            tr("Whose study is this?…"), self.person_wanted.emit, "account-plus-outline", "link"
        )
        self.doubt = widgets.label(role="warning")
        self.settle = widgets.button(tr("Merge or part…"), self.identity_wanted.emit)
        sign = QLabel()
        sign.setPixmap(icons.pixmap("account-question", WARNING))
        alert = widgets.row(sign, self.doubt, self.settle)
        alert.setStretch(1, 1)
        self.alert = widgets.card(alert, role="alert", margin=4)
        self.top = widgets.row(self.name, self.outcome, spacing=12)
        under = widgets.row(self.details, self.whose, self.earlier)
        for line in (self.top, under):
            line.setStretch(0, 1)
        layout = widgets.column(self.top, under, self.alert, spacing=0)
        layout.setContentsMargins(10, 3, 8, 4)
        self.setLayout(layout)

    def show_study(self, row: Row | None, context: Context, is_blind: bool) -> None:
        self.name.setText(display_name(row) if row else "")
        self.details.setText(patient_line(row) if row else "")
        self.details.setToolTip(widgets.tooltip(os.fsdecode(row.source.path)) if row else "")
        mark = outcome_mark(row) if row and not is_blind else None
        if (text := mark.text if mark else "") != self.outcome.text():
            self.outcome.setText(text)
            self.outcome.setStyleSheet(f"color: {mark.colour}; font-size: 15px; font-weight: 600;" if mark else "")
        self.earlier.setVisible(bool(context.earlier))
        if context.earlier:
            self.earlier.setText(earlier_text(context.earlier[0], is_blind))
        self.whose.setVisible(bool(self.can_edit_people and context.chart and not context.chart.person.patient_id))
        self.settle.setVisible(self.can_edit_people)
        self.alert.setVisible(bool(context.may_be))
        sentences = [
            tr("Unsure identity. This may be the same person as {other}.", other=person_text(other))
            for other in context.may_be[:_MOST_NAMED]
        ]
        if context.other_may_have_tb and not is_blind:
            sentences.append(tr("That record points to TB."))
        self.doubt.setText(" ".join(sentences))


def earlier_text(study: Study, is_blind: bool) -> str:
    day, score = study.header.date or tr("no date"), "" if is_blind else score_text(study.row.score)
    decision = tr(VERDICTS[study.reading]) if study.reading else tr("Not read")
    if score:
        return tr("Earlier visit, {date}: score {score} · {decision}", date=day, score=score, decision=decision)
    return tr("Earlier visit, {date}: {decision}", date=day, decision=decision)
