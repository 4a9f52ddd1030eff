"""The Person menu, which every screen that shows a person shares."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QWidget

from tbdesk.domain.language import tr
from tbdesk.ui.actions import Action, ActionSet, Menu
from tbdesk.ui.people import closing, facts, history, identity, pages, panel, specimens
from tbdesk.ui.session import Session

Opener = Callable[[QWidget, Session, str], None]


class PersonActions:
    """Adds the menu to `actions`. A screen that shows one study also gives `study_id`."""

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        actions: ActionSet,
        person_id: Callable[[], str],
        study_id: Callable[[], str] | None = None,
    ) -> None:
        self._parent, self._session, self._person_id = parent, session, person_id
        action = self._action
        actions.add(
            Menu.PERSON,
            action("facts", tr("Details and symptoms…"), facts.edit_facts, "Ctrl+E", "pencil-outline", tr("Details")),
            action("specimen", tr("Take a specimen…"), specimens.take_specimen, "Ctrl+K", "test-tube", tr("Specimen")),
            action("result", tr("Enter a result…"), specimens.enter_result, "Ctrl+L", "flask-outline", tr("Result")),
            action("assess", tr("Clinician's decision…"), closing.assess, "Ctrl+D", "stethoscope", tr("Clinician")),
            action(
                "ending",
                tr("Treatment, or another ending…"),
                closing.end_case,
                "Ctrl+Shift+E",
                "flag-checkered",
                tr("Ending"),
            ),
            action("slip", tr("Print a referral slip…"), pages.print_referral, "Ctrl+Shift+P", "printer-outline"),
        )
        group = [action("identity", tr("Merge or part…"), identity.settle_identity, "Ctrl+M", "account-multiple")]
        if study_id:
            group += [
                Action(
                    "move_study",
                    tr("Whose study is this?…"),
                    lambda: identity.identify_study(parent, session, study_id()),
                    "Ctrl+Shift+M",
                    "account-switch-outline",
                    is_enabled=person_id,
                ),
                action("record", tr("The whole record…"), panel.show_person, "Ctrl+I", "card-account-details-outline"),
            ]
        actions.add(Menu.PERSON, *group)
        actions.add(
            Menu.PERSON,
            action("person_history", tr("History of this person…"), history.show_history, "Ctrl+Shift+H", "history"),
            action("delete_person", tr("Delete this person…"), history.delete_person, "", "delete-outline"),
        )

    def _action(self, name: str, title: str, opener: Opener, key: str, icon: str, button: str = "") -> Action:
        return Action(name, title, partial(self._open, opener), key, icon, button=button, is_enabled=self._person_id)

    def _open(self, opener: Opener) -> None:
        self._session.leaving.emit()
        if person_id := self._person_id():
            opener(self._parent, self._session, person_id)
