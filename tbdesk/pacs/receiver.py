"""Takes images from the senders that the user lists, and answers their worklist queries. Nobody else is heard."""

import hashlib
import io
import ipaddress
import shutil
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pydicom
from pydicom import Dataset, uid
from pynetdicom import AllStoragePresentationContexts, evt
from pynetdicom.events import Event

from tbdesk.domain.errors import UserError
from tbdesk.domain.files import write_durably
from tbdesk.domain.language import Message
from tbdesk.domain.peers import Peer
from tbdesk.imaging.dicom.header import read_header, series_key
from tbdesk.imaging.dicom.pixels import READABLE_SYNTAXES
from tbdesk.imaging.limits import MAX_FILE_BYTES
from tbdesk.pacs.entity import VERIFICATION, Entity
from tbdesk.pacs.modality_worklist import Appointment, answers

_MODALITY_WORKLIST = "1.2.840.10008.5.1.4.31"
_STORED, _OUT_OF_RESOURCES, _MATCH, _CANCELLED = 0x0000, 0xA700, 0xFF00, 0xFE00
_PERMANENTLY, _BY_THE_USER, _UNKNOWN_CALLER = 1, 1, 3
_SPARE_BYTES = 200 * 2**20  # For the workspace, which shares the disk.
_SERIES_QUIET_S = 3.0


class Receiver:
    """With `appointments`, which is called on the receiver's threads, it also serves a modality worklist."""

    def __init__(
        self,
        inbox: Path,
        title: str,
        port: int,
        senders: Sequence[Peer],
        takes_images: bool = True,
        appointments: Callable[[], Iterable[Appointment]] | None = None,
    ) -> None:
        self._inbox, self._senders = inbox, senders
        self._lock = threading.Lock()
        self._ready_at: dict[Path, float] = {}
        self.problem = ""
        """Why a sender or an image was turned away, until the next image is stored."""
        self.was_called = False
        self.is_local = all(ipaddress.ip_address(sender.host).is_loopback for sender in senders)
        self._entity = Entity(title)
        self._entity.require_called_aet = True
        self._entity.add_supported_context(VERIFICATION)
        for context in AllStoragePresentationContexts if takes_images else ():
            if context.abstract_syntax and "Image Storage" in uid.UID(context.abstract_syntax).name:
                self._entity.add_supported_context(context.abstract_syntax, list(READABLE_SYNTAXES))
        handlers: list[Any] = [(evt.EVT_REQUESTED, self._admit), (evt.EVT_C_STORE, self._store)]
        if appointments:
            self._entity.add_supported_context(_MODALITY_WORKLIST)
            handlers.append((evt.EVT_C_FIND, _find, [appointments]))
        try:
            inbox.mkdir(mode=0o700, exist_ok=True)
            for unfinished in inbox.glob("*/._*"):
                unfinished.unlink()
            address = "127.0.0.1" if self.is_local else "0.0.0.0"
            self._entity.start_server((address, port), False, evt_handlers=handlers)
        except OSError as error:
            raise UserError(
                Message("The receiver cannot listen on port {port} ({cause})", port=port, cause=error.strerror)
            ) from error

    def take_arrivals(self) -> list[Path]:
        """Returns the folders that have something new, but for those of a series that may still be coming."""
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
        self.was_called = True
        if Peer(title, address) not in self._senders:
            self.problem = Message(
                "{title}@{address} was turned away, since it is not a listed sender", title=title, address=address
            )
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
                    raise UserError(Message("There is no room for it"))
                write_durably(path, data)
        except (UserError, OSError) as error:
            self.problem = Message("An image was refused. {cause}", cause=error)
            return _OUT_OF_RESOURCES
        self.problem = ""
        with self._lock:
            self._ready_at[path.parent] = time.monotonic() + (_SERIES_QUIET_S if series else 0)
        return _STORED


def _find(event: Event, appointments: Callable[[], Iterable[Appointment]]) -> Iterator[tuple[int, Dataset | None]]:
    for answer in answers(event.identifier, appointments(), event.assoc.requestor.ae_title):
        if event.is_cancelled:
            yield _CANCELLED, None
            return
        yield _MATCH, answer


def _series(data: bytes) -> str:
    """Returns a hash that the slices of one scan share. It is empty for a film."""
    try:
        dataset = pydicom.dcmread(io.BytesIO(data), stop_before_pixels=True)
        return series_key(dataset) if read_header(dataset).modality in ("ct", "mr") else ""
    except Exception:  # A damaged image is kept too, and gets its row in the worklist.
        return ""
