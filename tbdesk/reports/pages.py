"""The parts of a printed page, as the plain HTML that Qt lays out. Every text is escaped here."""

import html
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from enum import Enum
from typing import NamedTuple

import numpy as np

from tbdesk import __version__
from tbdesk.domain.language import tr

WIDTH_PX = 700
"""The width of what is printed. Sizes below are in these pixels."""
INDENT = "\u00a0" * 3
_QUIET, _RULE, _INK = "#555555", "#c4c8cc", "#1d3a53"
_LETTER_WIDTH = 0.62
"""Of the font's size, on average."""
_WIDE = 'width="100%" cellspacing="0" cellpadding="0"'


class Tone(Enum):
    """A dark colour and its tint. The words always say as much, since most clinics print in black."""

    ALERT = ("#b3261e", "#fde7e5")
    CAUTION = ("#a86400", "#fff2d6")
    NEUTRAL = (_INK, "#e9eef3")
    CLEAR = ("#1e6b3a", "#e3f3e8")


class Page(NamedTuple):
    title: str
    name: str
    """A name for its file, without the suffix."""
    html: str
    pictures: Mapping[str, np.ndarray] = {}
    """RGB, by the names that `picture` was given."""
    fits_one_sheet: bool = False
    running_title: str = ""
    """Stands at the foot of each sheet, so that a loose one can be placed."""


def disclaimer() -> str:
    return tr("tbdesk supports a clinician and is not a certified medical device.")


def page(title: str, name: str, clinic: str, parts: Iterable[str], subtitle: str = "") -> Page:
    """Puts the heading above `parts`, and the disclaimer below them."""
    left = text(title, size=21, bold=True, colour=_INK) + text(subtitle, colour=_QUIET)
    right = text(clinic, size=13, bold=True, align="right")
    line = f"border-bottom: 2px solid {_INK}; padding-bottom: 6px"
    cells = f'<td width="62%" valign="bottom" style="{line}">{left}</td><td valign="bottom" style="{line}">{right}</td>'
    made = tr("Made on {when} by tbdesk {version}.", when=f"{datetime.now():%Y-%m-%d %H:%M}", version=__version__)
    foot = f'<td style="border-top: 1px solid {_RULE}; padding-top: 4px">{small(f"{disclaimer()} {made}")}</td>'
    body = _table([cells], "margin-bottom: 8px") + "".join(parts) + _table([foot], "margin-top: 14px")
    running_title = " · ".join(filter(None, (title, subtitle)))
    return Page(title, name, f'<body style="font-size: 12px; color: black">{body}</body>', running_title=running_title)


def text(words: str, size: int = 12, bold: bool = False, colour: str = "black", align: str = "left") -> str:
    style = f"margin: 1px 0; font-size: {size}px; font-weight: {600 if bold else 400}; color: {colour}"
    return f'<p dir="ltr" align="{align}" style="{style}">{_escaped(words)}</p>' if words else ""


def small(words: str, align: str = "left") -> str:
    return text(words, size=10, colour=_QUIET, align=align)


def heading(title: str) -> str:
    cell = f'<td style="border-bottom: 1px solid {_RULE}; padding-bottom: 1px">{text(title, 13, True, _INK)}</td>'
    return _table([cell], "margin-top: 11px; margin-bottom: 3px")


def banner(title: str, lines: Iterable[str], tone: Tone) -> str:
    return _box(text(title, size=18, bold=True, colour=tone.value[0]) + "".join(text(line, 13) for line in lines), tone)


def notice(words: str) -> str:
    return _box(text(words), Tone.CAUTION) if words else ""


def grid(rows: Iterable[Sequence[tuple[str, str]]], widths: Sequence[int]) -> str:
    """Shows each value under its title. `widths` are percentages."""
    lines = (
        "".join(
            f'<td width="{width}%" style="padding: 2px 8px 2px 0">{small(title)}{text(value or "–", 13, True)}</td>'
            for (title, value), width in zip(row, widths, strict=True)
        )
        for row in rows
    )
    return _table(lines)


def fields(pairs: Iterable[tuple[str, str]], size: int = 12) -> str:
    """Shows each value beside its title, and leaves out those that are empty."""
    return _table(
        f'<td width="130" style="padding: 1px 6px 1px 0">{text(title, size, colour=_QUIET)}</td>'
        f'<td style="padding: 1px 0">{text(value, size)}</td>'
        for title, value in pairs
        if value
    )


def blanks(*titles: str) -> str:
    """Makes a row of lines to write on."""
    style, width = f"border-bottom: 1px solid {_QUIET}; padding-bottom: 17px", 100 // len(titles) - 2
    cells = (f'<td width="{width}%" style="{style}">{small(title)}</td>' for title in titles)
    return _table(['<td width="2%"></td>'.join(cells)], "margin-top: 8px")


def choices(*options: str) -> str:
    """Returns plain text with a box to tick before each option."""
    return f"{INDENT} ".join(f"☐ {option}".replace(" ", "\u00a0") for option in options)


def side_by_side(*cells: str, widths: Sequence[int], is_cut_out: bool = False) -> str:
    """`widths` are percentages."""
    style = f"border: 1px dashed {_QUIET}; padding: 8px" if is_cut_out else "padding-right: 10px"
    row = "".join(
        f'<td width="{width}%" style="{style}">{cell}</td>' for cell, width in zip(cells, widths, strict=True)
    )
    return _table([row], "margin-top: 4px")


def table(
    titles: Sequence[str],
    rows: Iterable[Sequence[object]],
    widths: Sequence[int] = (),
    numbers_from: int | None = None,
    bold_rows: Iterable[int] = (),
    title: str = "",
) -> str:
    """Makes a list whose titles each sheet repeats. The columns from `numbers_from` on are set to the right."""
    sides = ["left" if numbers_from is None or column < numbers_from else "right" for column in range(len(titles))]
    sizes = [f'width="{width}%"' for width in widths] or [""] * len(titles)
    head_px = min((_size_to_fit(words, width) for words, width in zip(titles, widths, strict=False)), default=10)
    head_style = f"background-color: {Tone.NEUTRAL.value[1]}; color: {_INK}; font-weight: 400; font-size: {head_px}px"
    head = "".join(
        f'<th align="{side}" valign="bottom" {size} style="{head_style}">{_escaped(words)}</th>'
        for words, side, size in zip(titles, sides, sizes, strict=True)
    )
    if title:  # In the table's head, it is never left alone at the foot of a sheet.
        above = f'<td colspan="{len(titles)}" style="padding: 10px 0 3px 0">{text(title, 13, True, _INK)}</td>'
        head = f"{above}</tr><tr>{head}"
    bold, lines = set(bold_rows), []
    for number, row in enumerate(rows):
        style = f"border-bottom: 1px solid {_RULE}; font-weight: {600 if number in bold else 400}"
        cells = zip(sides, map(str, row), strict=True)
        lines.append("".join(f'<td align="{side}" style="{style}">{_escaped(cell)}</td>' for side, cell in cells))
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    style = "border-collapse: collapse; font-size: 10px; margin: 3px 0"
    return f'<table width="100%" cellpadding="3" style="{style}"><thead><tr>{head}</tr></thead>{body}</table>'


def bars(rows: Sequence[tuple[str, int, str]]) -> str:
    """Draws a bar for each title and count, with a remark beside it."""
    longest, lines = max(1, *(count for _, count, _ in rows)), []
    for title, count, remark in rows:
        filled = f'<td width="{max(2, round(250 * count / longest))}" bgcolor="{_INK}"></td>' if count else ""
        bar = f'<table cellspacing="0" cellpadding="0" style="font-size: 11px"><tr>{filled}<td></td></tr></table>'
        lines.append(
            f'<td width="160" style="padding: 2px 0">{text(title)}</td>'
            f'<td width="60" style="padding: 2px 10px 2px 0">{text(str(count), bold=True, align="right")}</td>'
            f'<td width="265" valign="middle">{bar}</td><td valign="middle">{small(remark)}</td>'
        )
    return _table(lines)


def picture(name: str, shape: Sequence[int], width_px: int, height_px: int, align: str = "left") -> str:
    """Places one of the page's pictures, in its own proportions and at most this large."""
    scale = min(height_px / shape[0], width_px / shape[1])
    size = f'width="{shape[1] * scale:.0f}" height="{shape[0] * scale:.0f}"'
    return f'<p align="{align}" style="margin-top: 8px; margin-bottom: 2px"><img src="{name}" {size}></p>'


def _size_to_fit(title: str, width_percent: int) -> int:
    """Returns about the largest font size at which Qt need not break a word. Some languages have long ones."""
    letters = max(map(len, title.split()), default=1)
    return min(max(int((WIDTH_PX * width_percent / 100 - 6) / (_LETTER_WIDTH * letters)), 7), 10)


def _box(content: str, tone: Tone) -> str:
    dark, tint = tone.value
    cells = f'<td width="6" bgcolor="{dark}"></td><td bgcolor="{tint}" style="padding: 6px 10px">{content}</td>'
    return _table([cells], "margin-top: 8px")


def _table(rows: Iterable[str], style: str = "") -> str:
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<table {_WIDE} style="border-collapse: collapse; {style}">{body}</table>' if body else ""


def _escaped(words: str) -> str:
    # A file name that is not valid text would stop Qt.
    return html.escape(words.encode(errors="replace").decode()).replace("\n", "<br>")
