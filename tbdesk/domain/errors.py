"""Failures whose message is written for the user."""


class UserError(Exception):
    """Shown as it is, with no traceback."""


class UnusableImage(UserError):
    """Why one study cannot be shown or screened. The rest of a folder goes on."""


class PassingFault(UnusableImage):
    """The cause may not lie in the file, so the study is tried again when it is next opened."""


class DamagedModel(UserError):
    pass


class WorkspaceError(UserError):
    pass
