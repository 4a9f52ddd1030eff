"""Takes images by C-STORE from the senders that the user lists, and from nobody else."""

import hashlib
import io
import ipaddress
import shutil
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pydicom
from pydicom import uid
from pynetdicom import AllStoragePresentationContexts, evt
from pynetdicom.events import Event

from tbdesk.domain.errors import UserError
from tbdesk.domain.files import write_durably
from tbdesk.domain.peers import Peer
from tbdesk.imaging.dicom.header import read_header, series_key
from tbdesk.imaging.dicom.pixels import READABLE_SYNTAXES
from tbdesk.imaging.limits import MAX_FILE_BYTES
from tbdesk.pacs.entity import new_entity

_STORED, _OUT_OF_RESOURCES = 0x0000, 0xA700
_PERMANENTLY, _BY_THE_USER, _UNKNOWN_CALLER = 1, 1, 3
_SPARE_BYTES = 200 * 2**20  # For the workspace, which shares the disk.
_SERIES_QUIET_S = 3.0


class Receiver:
    def __init__(self, inbox: Path, title: str, port: int, senders: Sequence[Peer]) -> None:
        self._inbox, self._senders = inbox, senders
        self._lock = threading.Lock()
        self._ready_at: dict[Path, float] = {}
        self.problem = ""
        """Why a sender or an image was turned away, until the next image is stored."""
        self._entity = new_entity(title)
        self._entity.require_called_aet = True
        self._entity.add_supported_context("1.2.840.10008.1.1")  # C-ECHO, with which machines test a link.
        for context in AllStoragePresentationContexts:
            if context.abstract_syntax and "Image Storage" in uid.UID(context.abstract_syntax).name:
                self._entity.add_supported_context(context.abstract_syntax, list(READABLE_SYNTAXES))
        is_local = all(ipaddress.ip_address(sender.host).is_loopback for sender in senders)
        handlers: list[Any] = [(evt.EVT_REQUESTED, self._admit), (evt.EVT_C_STORE, self._store)]
        try:
            inbox.mkdir(mode=0o700, exist_ok=True)
            for unfinished in inbox.glob("*/._*"):
                unfinished.unlink()
            self._entity.start_server(("127.0.0.1" if is_local else "0.0.0.0", port), False, evt_handlers=handlers)
        except OSError as error:
            raise UserError(f"The receiver cannot listen on port {port} ({error.strerror})") from error

    def take_arrivals(self) -> list[Path]:
        """The folders that have something new, but for those of a series that may still be coming."""
        with self._lock:
            ready = [folder for folder, when in self._ready_at.items() if when <= time.monotonic()]
            for folder in ready:
                del self._ready_at[folder]
        return ready

    def close(self) -> None:
        self._entity.shutdown()

    def _admit(self, event: Event) -> None:
        request, address = event.assoc.requestor.primitive, event.assoc.requestor.address
        title = getattr(request, "calling_ae_title", "").strip()
        if Peer(title, address) not in self._senders:
            self.problem = f"{title}@{address} was turned away, since it is not a listed sender"
            event.assoc.acse.send_reject(_PERMANENTLY, _BY_THE_USER, _UNKNOWN_CALLER)
            event.assoc.kill()

    def _store(self, event: Event) -> int:
        data = event.encoded_dataset()
        # Named by its content, so a repeat is one file, and nothing that a sender writes becomes a path.
        name, series = hashlib.sha256(event.encoded_dataset(include_meta=False)).hexdigest()[:32], _series(data)
        path = self._inbox / (f"series-{series}" if series else name[:2]) / f"{name}.dcm"
        try:
            if not path.exists():
                if len(data) > min(MAX_FILE_BYTES, shutil.disk_usage(self._inbox).free - _SPARE_BYTES):
                    raise UserError("there is no room for it")
                write_durably(path, data)
        except (UserError, OSError) as error:
            self.problem = f"An image was refused: {error}"
            return _OUT_OF_RESOURCES
        self.problem = ""
        with self._lock:
            self._ready_at[path.parent] = time.monotonic() + _SERIES_QUIET_S * bool(series)
        return _STORED


def _series(data: bytes) -> str:
    """A hash that the slices of one scan share. Empty for a film."""
    try:
        dataset = pydicom.dcmread(io.BytesIO(data), stop_before_pixels=True)
        return series_key(dataset) if read_header(dataset).modality in ("ct", "mr") else ""
    except Exception:  # A damaged image is kept too, and gets its row in the worklist.
        return ""
