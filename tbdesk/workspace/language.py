"""Reads the clinic's language before the workspace is opened, since modules translate text as they load."""

import contextlib

from tbdesk.domain.errors import WorkspaceError
from tbdesk.domain.resources import workspace_folder
from tbdesk.workspace.database import FILE_NAME, connect, explained


def stored_language() -> str:
    """Returns the setting, or nothing if there is none or the workspace cannot be read."""
    path = workspace_folder() / FILE_NAME
    with contextlib.suppress(WorkspaceError), explained(path), contextlib.closing(connect(path)) as connection:
        for (language,) in connection.execute("SELECT value FROM settings WHERE name = 'language'"):
            return language
    return ""
