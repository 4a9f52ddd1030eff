"""Other DICOM machines, as users write them: TITLE@address, and TITLE@address:port for one that is sent to."""

import ipaddress
import re
from typing import NamedTuple

from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message

_TITLE = re.compile(r"[ -\[\]-~]{1,16}")
_PLACE = re.compile(r"(?P<title>.+)@\s*(?P<host>[\w.\-]+)(?:\s*:\s*(?P<port>\d{1,5}))?", re.ASCII)


class Peer(NamedTuple):
    title: str
    host: str
    port: int = 0


def checked_title(text: str) -> str:
    if not _TITLE.fullmatch(title := text.strip()):
        raise UserError(Message("“{text}” is not an AE title: use 1 to 16 plain letters, digits or signs", text=text))
    return title


def parse_senders(text: str) -> list[Peer]:
    """A sender is known by its IP address, since a host name could be made to stand for any machine."""
    senders = []
    for entry in filter(None, map(str.strip, re.split(r"[,;\n]", text))):
        match = _PLACE.fullmatch(entry)
        try:
            address = ipaddress.IPv4Address(match["host"] if match else "")
        except ValueError as error:
            raise UserError(
                Message("“{text}” is not a sender. Write its AE title and address, as XRAY1@192.168.1.20", text=entry)
            ) from error
        assert match
        senders.append(Peer(checked_title(match["title"]), str(address)))
    return senders


def parse_pacs(text: str) -> Peer | None:
    if not text.strip():
        return None
    match = _PLACE.fullmatch(text.strip())
    if not (match and 0 < int(match["port"] or 0) < 2**16):
        raise UserError(
            Message("“{text}” is not a PACS. Write its AE title, address and port, as PACS@192.168.1.5:104", text=text)
        )
    return Peer(checked_title(match["title"]), match["host"], int(match["port"]))


def text_value(text: str) -> str:
    """Returns text as one short DICOM value, which holds 64 characters and is parted in two by a backslash."""
    return text.replace("\\", "/")[:64]
