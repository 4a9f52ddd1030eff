"""A list or a summary, ready to be printed, saved as CSV or shown in a terminal."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tbdesk.reports.pages import Page


class Table(NamedTuple):
    columns: Sequence[str]
    """In English, for programs."""
    rows: Sequence[Sequence[object]]
    page: Callable[[], Page] | None
    """Makes the same for people, in their language. A line list is too wide for paper."""
    notes: Sequence[str] = ()
    overview: Sequence[Sequence[Sequence[object]]] = ()
    """Smaller tables, each with its titles first, that a terminal shows in place of the rows."""
    has_names: bool = True
    """Excel garbles names unless their file starts with a byte order mark, which some programs do not expect."""
