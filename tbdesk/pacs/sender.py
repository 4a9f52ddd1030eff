"""Stores results in a PACS."""

import io
import time
from collections.abc import Sequence

import pydicom
import pynetdicom  # Before any of its modules, or loading this while another thread loads the receiver fails.
from pydicom import uid
from pynetdicom.status import code_to_category

from tbdesk.domain.errors import UserError
from tbdesk.domain.peers import Peer
from tbdesk.pacs.entity import new_entity

_CLASSES = (uid.SecondaryCaptureImageStorage, uid.ComprehensiveSRStorage, uid.UID("1.2.840.10008.1.1"))
PAUSES_S = (0.0, 1.0, 3.0)
"""Before each try."""


class Unreachable(UserError):
    """Nothing else can be sent either."""


class Sender:
    def __init__(self, title: str, pacs: Peer) -> None:
        self._entity, self._pacs = new_entity(title), pacs
        self._association: pynetdicom.association.Association | None = None
        for kind in _CLASSES:
            self._entity.add_requested_context(kind, [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])

    def echo(self) -> None:
        self._connected()

    def store(self, files: Sequence[bytes]) -> None:
        """Returns once the PACS has confirmed them all."""
        waiting = [pydicom.dcmread(io.BytesIO(data)) for data in files]
        for pause_s in PAUSES_S:
            time.sleep(pause_s)
            try:
                while waiting:
                    self._store(waiting[0])
                    del waiting[0]
                return
            except UserError as error:
                failure = error
        raise failure

    def close(self) -> None:
        if self._association and self._association.is_established:
            self._association.release()

    def _connected(self) -> pynetdicom.association.Association:
        title, host, port = self._pacs
        try:
            if not (self._association and self._association.is_established):
                self._association = self._entity.associate(host, port, ae_title=title)
        except (OSError, ValueError) as error:
            raise Unreachable(f"The PACS's address {host} is not known on this network") from error
        if self._association.is_rejected:
            raise Unreachable(f"The PACS {title} refuses {self._entity.ae_title}. Check both AE titles")
        if not self._association.is_established:
            raise Unreachable(f"The PACS {title} does not answer at {host}:{port}, or takes no reports")
        return self._association

    def _store(self, dataset: pydicom.Dataset) -> None:
        try:
            status = self._connected().send_c_store(dataset).get("Status")
        except ValueError as error:
            raise Unreachable(f"The PACS does not take {dataset.SOPClassUID.name}") from error
        except RuntimeError:  # It hung up a moment ago.
            status = None
        if status is None:
            raise Unreachable("The PACS hung up")
        if code_to_category(status) not in ("Success", "Warning"):
            raise UserError(f"The PACS did not store the result (status {status:04X})")
