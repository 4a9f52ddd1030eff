"""Failures whose message is written for the user."""

from tbdesk.domain.language import Message, as_message


class UserError(Exception):
    """Is shown as it is, with no traceback. `str(error)` is in the current language; `error.message` can be stored."""

    @property
    def message(self) -> Message:
        return as_message(self.args[0] if self.args else "")

    def __str__(self) -> str:
        return str(self.message)


class UnusableImage(UserError):
    """Why one study cannot be shown or screened. The rest of a folder goes on."""


class TransientError(UnusableImage):
    """The cause may not lie in the file, so the study is tried again when it is next opened."""


class DamagedModel(UserError):
    pass


class WorkspaceError(UserError):
    pass
