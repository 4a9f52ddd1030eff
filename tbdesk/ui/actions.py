"""Actions: one record feeds a menu entry, a key, a button and a line in the sheet of keys."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from enum import Enum

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QWidget

from tbdesk.domain.language import to_translate, tr
from tbdesk.ui import icons


class Menu(Enum):
    """The menus, in the order of the menu bar. One with no entries on the present screen is left out."""

    FILE = to_translate("&File")
    EDIT = to_translate("&Edit")
    PERSON = to_translate("&Person")
    STUDY = to_translate("&Study")
    LABEL = to_translate("&Label")
    VIEW = to_translate("&View")
    GO = to_translate("&Go")
    HELP = to_translate("&Help")


@dataclass(frozen=True)
class Action:
    name: str
    title: str
    run: Callable[[], object]
    key: str = ""
    """Several keys are parted by "; "."""
    icon: str = ""
    """A name from Material Design Icons 6."""
    _: KW_ONLY
    button: str = ""
    """The text on a button, where the title is too long."""
    is_enabled: Callable[[], object] | None = None
    is_checked: Callable[[], object] | None = None
    repeats: bool = False
    """Whether holding the key repeats it. A held key must never decide on one patient after another."""


class ActionSet(Mapping[str, QAction]):
    """The actions of the window, or of one screen. The window turns a screen's keys on while it is on show."""

    def __init__(self, owner: QWidget) -> None:
        self._owner = owner
        self._actions: dict[str, QAction] = {}
        self._records: list[Action] = []
        self.groups: list[tuple[Menu | None, list[QAction]]] = []
        self.families: list[tuple[Menu, str, str]] = []

    def add(self, menu: Menu | None, *records: Action) -> None:
        """Adds a group of entries to a menu, between separators. With no menu, they have only keys and buttons."""
        self._records += records
        self._actions |= {record.name: self._build(record) for record in records}
        self.groups.append((menu, [self._actions[record.name] for record in records]))

    def add_family(self, menu: Menu, keys: str, title: str, *records: Action) -> None:
        """Adds keys that have no menu entries, and share one line in the sheet of keys."""
        self.add(None, *records)
        self.families.append((menu, keys, title))

    def refresh(self) -> None:
        """Asks each record whether it is enabled and checked."""
        for record in self._records:
            if record.is_enabled:
                self._actions[record.name].setEnabled(bool(record.is_enabled()))
            if record.is_checked:
                self._actions[record.name].setChecked(bool(record.is_checked()))

    def __getitem__(self, name: str) -> QAction:
        return self._actions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._actions)

    def __len__(self) -> int:
        return len(self._actions)

    def _build(self, record: Action) -> QAction:
        action = QAction(record.title, self._owner, checkable=bool(record.is_checked), autoRepeat=record.repeats)
        action.setObjectName(record.name)
        action.setShortcuts([QKeySequence(key) for key in record.key.split("; ") if key])
        action.setIconText(record.button or record.title)
        action.setToolTip(with_key(record.title, action))
        if record.icon:
            action.setIcon(icons.icon(record.icon))
            action.setIconVisibleInMenu(not record.is_checked)  # The icon would hide the tick.
        action.triggered.connect(lambda: self._run(record))
        return action

    def _run(self, record: Action) -> None:
        try:
            record.run()
        finally:
            self.refresh()


def key_text(action: QAction) -> str:
    """Returns an action's keys as the user's keyboard spells them."""
    return ", ".join(key.toString(QKeySequence.SequenceFormat.NativeText) for key in action.shortcuts())


def with_key(title: str, action: QAction) -> str:
    return tr("{title} ({key})", title=title, key=key_text(action)) if action.shortcuts() else title
