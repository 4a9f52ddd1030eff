"""The lesions of the current study: their kinds, their list, and the model's outlines that can be accepted."""

import textwrap
from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QEvent, QSignalBlocker, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QSizePolicy, QWidget

from tbdesk.desk.labelling.proposals import Proposal, proposals
from tbdesk.desk.worklist.viewing import AXIAL
from tbdesk.domain.annotations import LESION_TITLES, LESIONS, Lesion, pack
from tbdesk.domain.language import tr
from tbdesk.domain.results import Screened
from tbdesk.ui import icons, widgets
from tbdesk.ui.actions import Action, ActionSet, Menu
from tbdesk.ui.layouts import two_columns
from tbdesk.ui.session import Session
from tbdesk.ui.studies.pane import StudyPane
from tbdesk.ui.theme import FINDING_COLOUR, LESION_COLOUR, QUIET
from tbdesk.ui.viewer import grips
from tbdesk.ui.viewer.drawing import LESION_TOOLS

KIND_KEYS = {
    "cavity": "C",
    "consolidation": "I",
    "nodule": "N",
    "effusion": "E",
    "lymph_node": "L",
    "miliary": "M",
    "scar": "T",
    "other": "O",
}
"""Each is pressed with Shift. None is a label's key, so a missed Shift labels nothing."""
_BUTTON_LETTERS = 17
_NUDGE_SHARE = 0.01
_ARROWS = {"Left": (-1, 0), "Right": (1, 0), "Up": (0, -1), "Down": (0, 1)}
Reshape = Callable[[Lesion, float, float, int, int], Lesion]


class _List(QListWidget):
    def keyboardSearch(self, search: str) -> None:
        """Letters are the screen's keys."""

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.count():
            with QPainter(self.viewport()) as painter:
                painter.setPen(QColor(QUIET))
                hint = tr("Choose a kind, then drag a box on the film.")
                painter.drawText(self.viewport().rect(), Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, hint)

    def event(self, event: QEvent) -> bool:
        return widgets.claims_key(event, Qt.Key.Key_Up, Qt.Key.Key_Down) or super().event(event)


class LesionPanel(QWidget):
    def __init__(self, session: Session, pane: StudyPane, actions: ActionSet) -> None:
        super().__init__()
        self._session, self._pane, self._drawing, self._actions = session, pane, pane.case.drawing, actions
        self.proposals: list[Proposal] = []
        self._listed: object = None
        self.list = _List()
        self.list.setWordWrap(True)
        self.list.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Ignored)
        self.list.setMinimumHeight(64)
        self.list.setToolTip(
            tr("Drag a side or a corner to resize a lesion. Click inside it, and then drag to move it.")
        )
        self._add_actions()
        kinds = two_columns([compact(widgets.action_button(actions[kind])) for kind in KIND_KEYS], 4)
        self._accepting = widgets.holder(
            widgets.row(
                *(compact(widgets.action_button(actions[name])) for name in ("accept", "accept_all")), spacing=4
            )
        )
        tools = [widgets.icon_button(actions[name]) for name in ("box", "polygon", "delete_lesion")]
        title = widgets.row(widgets.heading(tr("Lesions")), None, *tools, spacing=2)
        layout = widgets.column(title, kinds, self.list, self._accepting, spacing=4)
        layout.setStretch(2, 1)
        self.setLayout(layout)
        self.list.currentRowChanged.connect(self._choose)
        self.list.doubleClicked.connect(lambda: self._accept_one() if self._drawing.proposal else None)
        self._drawing.chosen_changed.connect(self._follow_drawing)
        for signal in (session.current_changed, session.content_changed, pane.case.viewing_changed):
            signal.connect(self.refresh)

    def refresh(self) -> None:
        if not self.isVisible() or self._drawing.is_busy:
            return
        session, lesions, size = self._session, list(self._drawing.lesions), self._size()
        study = None if session.query.is_blind else session.study
        state = session.current, lesions, size, study.summary if study else None
        if state == self._listed:
            return
        self._listed = state
        result = session.desk.records.result(study) if study and size else None
        findings = result.present(study.facts.age) if study and isinstance(result, Screened) else []
        self.proposals = proposals(findings, *size, lesions) if size else []
        self._drawing.proposal = None
        with QSignalBlocker(self.list):
            self.list.clear()
            for lesion in lesions:
                icon = "vector-polygon" if len(lesion.points) > 2 else "vector-rectangle"
                self.list.addItem(QListWidgetItem(icons.icon(icon, LESION_COLOUR), self._title(lesion)))
            for proposal in self.proposals:
                text = tr("Model: {finding}", finding=proposal.title)
                item = QListWidgetItem(icons.icon("selection-ellipse", FINDING_COLOUR), text)
                item.setForeground(QColor(FINDING_COLOUR))
                self.list.addItem(item)
        self._accepting.setVisible(bool(self.proposals))
        if self._drawing.chosen >= len(lesions):
            self._drawing.chosen = -1
        self._follow_drawing()

    def _add_actions(self) -> None:
        add, drawing, tool = self._actions.add, self._drawing, self._pane.tool_action
        add(
            Menu.LABEL,
            tool("box", tr("Box"), "X", "vector-rectangle"),
            tool("polygon", tr("Polygon"), "P", "vector-polygon"),
            Action("close_polygon", tr("Close the polygon"), drawing.finish_polygon, "Ctrl+Return"),
            Action("new_box", tr("Add a box in the middle"), self._add_box, "Ins", is_enabled=self._size),
            Action("next_lesion", tr("Choose the next lesion"), self._choose_next, "C", is_enabled=self.list.count),
            Action(
                "delete_lesion",
                tr("Delete the lesion"),
                self._delete,
                "Del",
                "delete-outline",
                is_enabled=lambda: drawing.lesions and not drawing.proposal,
            ),
            Action(
                "accept",
                tr("Accept the model's outline"),
                self._accept_one,
                "R",
                button=button_text(tr("Accept"), "(R)"),
                is_enabled=lambda: self.proposals,
            ),
            Action(
                "accept_all",
                tr("Accept all the model's outlines"),
                lambda: self._accept([each.lesion for each in self.proposals]),
                "T",
                button=button_text(tr("Accept all"), "(T)"),
                is_enabled=lambda: self.proposals,
            ),
        )
        add(
            Menu.LABEL,
            *(
                Action(
                    kind,
                    tr(LESION_TITLES[kind]),
                    partial(self._pick_kind, kind),
                    f"Shift+{key}",
                    button=button_text(tr(LESION_TITLES[kind]), f"⇧{key}"),
                    is_checked=partial(self._is_kind, kind),
                )
                for kind, key in KIND_KEYS.items()
            ),
        )
        for modifier, title, reshape in (
            ("Ctrl+Shift", tr("Move the chosen lesion"), grips.moved),
            ("Alt+Shift", tr("Resize the chosen lesion"), grips.stretched),
        ):
            keys = {f"{modifier}+{arrow}": partial(self._nudge, reshape, *way) for arrow, way in _ARROWS.items()}
            arrows = (Action(key, title, nudge, key, repeats=True) for key, nudge in keys.items())
            self._actions.add_family(Menu.LABEL, f"{modifier}+← ↑ ↓ →", title, *arrows)

    def _size(self) -> tuple[int, int] | None:
        viewing = self._pane.case.viewer.viewing
        return (viewing.shape[2], viewing.shape[1]) if viewing else None

    def _title(self, lesion: Lesion) -> str:
        viewing = self._pane.case.viewer.viewing
        if viewing and viewing.shape[0] > 1:
            return tr("{kind}, slice {number}", kind=lesion.title, number=lesion.slice + 1)
        return lesion.title

    def _is_kind(self, kind: str) -> bool:
        return self._drawing.kind == kind

    def _follow_drawing(self) -> None:
        self._drawing.proposal = None
        with QSignalBlocker(self.list):
            self.list.setCurrentRow(self._drawing.chosen)
        self._actions.refresh()

    def _choose(self, number: int) -> None:
        drawing, case = self._drawing, self._pane.case
        is_own = 0 <= number < len(drawing.lesions)
        drawing.chosen = number if is_own else -1
        drawing.proposal = self.proposals[number - len(drawing.lesions)].lesion if number >= 0 and not is_own else None
        if is_own and case.viewer.viewing:
            case.viewer.viewing.go_to(AXIAL, drawing.lesions[number].slice)
            self._take_up_tool()
        case.refresh()
        self._actions.refresh()

    def _choose_next(self) -> None:
        following = self.list.currentRow() + 1
        self.list.setCurrentRow(following if following < self.list.count() else -1)

    def _take_up_tool(self) -> None:
        if self._drawing.tool not in LESION_TOOLS:
            self._pane.tools.hold("box")

    def _pick_kind(self, kind: str) -> None:
        """Names the kind of the chosen lesion, if there is one, and of those that are drawn next."""
        self._drawing.kind = kind
        if self._drawing.chosen >= 0:
            self._replace_chosen(self._drawing.lesions[self._drawing.chosen]._replace(kind=kind))
            self._drawing.choose(-1)
        self._take_up_tool()

    def _nudge(self, reshape: Reshape, across: int, down: int) -> None:
        if self._drawing.chosen >= 0 and (size := self._size()):
            step = _NUDGE_SHARE * max(size)
            self._replace_chosen(
                reshape(self._drawing.lesions[self._drawing.chosen], across * step, down * step, *size)
            )

    def _add_box(self) -> None:
        if (size := self._size()) and (viewing := self._pane.case.viewer.viewing):
            corners = tuple((round(size[0] * share, 1), round(size[1] * share, 1)) for share in (0.45, 0.55))
            self._accept([Lesion(self._drawing.kind, corners, viewing.cursor[AXIAL])])

    def _accept_one(self) -> None:
        self._accept([self._drawing.proposal or self.proposals[0].lesion])

    def _accept(self, new: Sequence[Lesion]) -> None:
        """A single new lesion is chosen, ready to be corrected."""
        if self._save([*self._drawing.lesions, *new]):
            self._take_up_tool()
            self._drawing.choose(len(self._drawing.lesions) - 1 if len(new) == 1 else -1)

    def _delete(self) -> None:
        """Deletes the chosen lesion, or else the last that was drawn."""
        lesions = list(self._drawing.lesions)
        del lesions[self._drawing.chosen]
        self._drawing.choose(-1)
        self._save(lesions)

    def _replace_chosen(self, lesion: Lesion) -> None:
        lesions = list(self._drawing.lesions)
        lesions[self._drawing.chosen] = lesion
        self._save(lesions)

    def _save(self, lesions: Sequence[Lesion]) -> bool:
        return not self._drawing.is_busy and self._session.set_field(LESIONS, pack(lesions))


def button_text(title: str, key: str) -> str:
    return textwrap.fill(f"{title} {key}", _BUTTON_LETTERS, break_long_words=False)


def compact(button: QWidget) -> QWidget:
    """Fits a button to half of the panel's width."""
    button.setStyleSheet("QToolButton { font-size: 12px; padding: 3px 2px; }")
    button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Minimum)
    return button
