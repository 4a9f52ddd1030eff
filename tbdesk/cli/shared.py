"""What the commands have in common."""

import contextlib
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from tbdesk.desk.desk import Desk
from tbdesk.domain.errors import UserError
from tbdesk.domain.files import check_writable
from tbdesk.domain.language import Message, tr
from tbdesk.domain.resources import workspace_folder


@contextlib.contextmanager
def open_desk(tb_model: str = "") -> Iterator[Desk]:
    with contextlib.closing(Desk(workspace_folder(), tb_model)) as desk:
        if desk.notice:
            say(f"tbdesk: {desk.notice}")
        yield desk
        try:
            desk.back_up_if_due()
        except UserError as error:  # The command's own work is done.
            say("tbdesk: " + tr("No automatic backup was made. {cause}", cause=error))


def check_target(path: Path, *suffixes: str) -> None:
    """A slip of the shell, as in `--out *.dcm`, must not cost an image."""
    if path.is_file() and path.stat().st_size and path.suffix.lower() not in suffixes:
        raise UserError(
            Message(
                "{path} exists and is not a {kinds} file, so it was not replaced", path=path, kinds="/".join(suffixes)
            )
        )
    check_writable(path)


def indented(first: str, others: Iterable[str]) -> str:
    return "\n  ".join([first, *others])


def say(message: str) -> None:
    print(message, file=sys.stderr)
