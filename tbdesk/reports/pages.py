"""Printed pages, as the plain HTML that Qt lays out. Every text is escaped here."""

import html
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from tbdesk import __version__
from tbdesk.domain.language import tr

WIDTH_PX = 700
"""Of what is printed. Sizes below are in these pixels."""
PICTURE = "picture"
_PICTURE_HEIGHT_PX = 540


class Page(NamedTuple):
    title: str
    html: str
    picture: np.ndarray | None = None
    fits_one_sheet: bool = False


def disclaimer() -> str:
    return tr("tbdesk supports a clinician and is not a certified medical device.")


def page(title: str, clinic: str, parts: Iterable[str], picture: np.ndarray | None = None, one: bool = False) -> Page:
    made = tr("Made on {when} by tbdesk {version}.").format(
        when=f"{datetime.now():%Y-%m-%d %H:%M}", version=__version__
    )
    top = paragraph(clinic, "font-size: 15px") + paragraph(title, "font-size: 21px; font-weight: 600") + "<hr>"
    foot = "<hr>" + paragraph(f"{disclaimer()} {made}", "font-size: 10px; color: #444")
    return Page(title, f'<body style="font-size: 13px; color: black">{top}{"".join(parts)}{foot}</body>', picture, one)


def paragraph(text: str, style: str = "") -> str:
    return f'<p style="margin: 3px 0; {style}">{_escaped(text)}</p>' if text else ""


def banner(text: str, colour: str) -> str:
    style = f"background: {colour}; font-size: 16px; font-weight: 600"
    cell = f'<td style="{style}">{_escaped(text)}</td>'
    return f'<table width="100%" cellpadding="7" style="margin: 6px 0"><tr>{cell}</tr></table>'


def fields(pairs: Iterable[tuple[str, str]]) -> str:
    rows = (
        f'<tr><td width="170" style="color: #444">{_escaped(title)}</td><td dir="ltr">{_escaped(text)}</td></tr>'
        for title, text in pairs
    )
    return f'<table width="100%" cellspacing="0" cellpadding="2">{"".join(rows)}</table>'


def table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the titles, which each sheet repeats."""
    titles = "".join(f'<th align="left" bgcolor="#e8e8e8">{_escaped(title)}</th>' for title in rows[0])
    body = "".join(f"<tr>{''.join(f'<td>{_escaped(cell)}</td>' for cell in row)}</tr>" for row in rows[1:])
    style = "border-collapse: collapse; border-color: #999; font-size: 10px; margin: 6px 0"
    return (
        f'<table width="100%" border="1" cellpadding="4" style="{style}"><thead><tr>{titles}</tr></thead>{body}</table>'
    )


def figure(picture: np.ndarray) -> str:
    rows, columns = picture.shape[:2]
    scale = min(_PICTURE_HEIGHT_PX / rows, WIDTH_PX / columns)
    return f'<p align="center"><img src="{PICTURE}" width="{columns * scale:.0f}" height="{rows * scale:.0f}"></p>'


def _escaped(text: str) -> str:
    # A file name that is not valid text would stop Qt.
    return html.escape(text.encode(errors="replace").decode()).replace("\n", "<br>")
