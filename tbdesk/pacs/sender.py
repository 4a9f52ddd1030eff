"""Stores results in a PACS."""

import io
import time
from collections.abc import Sequence

import pydicom
import pynetdicom  # Before any of its modules, or loading this while another thread loads the receiver fails.
from pydicom import uid
from pynetdicom.status import code_to_category

from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message
from tbdesk.domain.peers import Peer
from tbdesk.pacs.entity import VERIFICATION, Entity

PAUSES_S = (0.0, 1.0, 3.0)
"""Before each try."""
_PICTURE, _REPORT = uid.SecondaryCaptureImageStorage, uid.ComprehensiveSRStorage
_SOP_CLASS_NOT_SUPPORTED = 0x0122
_REFUSALS = {
    _PICTURE: Message("The PACS refuses pictures (Secondary Capture Image Storage), so it gets only the reports"),
    _REPORT: Message("The PACS refuses structured reports (Comprehensive SR Storage), so it gets only the pictures"),
}
_TAKES_NOTHING = Message(
    "The PACS takes neither pictures (Secondary Capture Image Storage) nor reports (Comprehensive SR Storage)"
)


class Unreachable(UserError):
    """Nothing else can be sent either."""


class Sender:
    def __init__(self, title: str, pacs: Peer) -> None:
        self._entity, self._pacs = Entity(title), pacs
        self._association: pynetdicom.association.Association | None = None
        self._refused: set[uid.UID] = set()
        for sop_class in (_PICTURE, _REPORT, VERIFICATION):
            self._entity.add_requested_context(sop_class, [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])

    @property
    def refusal(self) -> str:
        """Says which of a result's two objects the PACS has been found to refuse. Empty if it takes both."""
        return _REFUSALS[next(iter(self._refused))] if len(self._refused) == 1 else ""

    def check(self) -> None:
        """Raises unless the PACS answers and takes at least one of a result's two objects."""
        self._connected()

    def store(self, files: Sequence[bytes]) -> None:
        """Returns once the PACS has confirmed all the objects of the SOP classes that it takes."""
        waiting = [pydicom.dcmread(io.BytesIO(data)) for data in files]
        for pause_s in PAUSES_S:
            time.sleep(pause_s)
            failed = []
            for dataset in waiting:
                try:
                    self._store(dataset)
                except UserError as error:
                    failure = error
                    failed.append(dataset)
                    if isinstance(error, Unreachable):
                        failed += waiting[waiting.index(dataset) + 1 :]
                        break
            if not (waiting := failed):
                return
        raise failure

    def close(self) -> None:
        if self._association and self._association.is_established:
            self._association.release()

    def _connected(self) -> pynetdicom.association.Association:
        title, host, port = self._pacs
        if not (self._association and self._association.is_established):
            try:
                self._association = self._entity.associate(host, port, ae_title=title)
            except (OSError, ValueError) as error:
                raise Unreachable(
                    Message("The PACS's address {host} is not known on this network", host=host)
                ) from error
            rejected = {context.abstract_syntax for context in self._association.rejected_contexts}
            self._refused.update(sop_class for sop_class in _REFUSALS if sop_class in rejected)
        if self._association.is_rejected:
            raise Unreachable(
                Message("The PACS {pacs} refuses {own}. Check both AE titles", pacs=title, own=self._entity.ae_title)
            )
        if self._refused == {*_REFUSALS}:
            raise Unreachable(_TAKES_NOTHING)
        if not self._association.is_established:
            raise Unreachable(
                Message("The PACS {pacs} does not answer at {host}:{port}", pacs=title, host=host, port=port)
            )
        return self._association

    def _store(self, dataset: pydicom.Dataset) -> None:
        association = self._connected()
        if dataset.SOPClassUID in self._refused:
            return
        try:
            status = association.send_c_store(dataset).get("Status")
        except RuntimeError:  # It hung up a moment ago.
            status = None
        if status is None:
            raise Unreachable(Message("The PACS hung up"))
        if status == _SOP_CLASS_NOT_SUPPORTED:
            self._refused.add(dataset.SOPClassUID)
            if self._refused == {*_REFUSALS}:
                raise Unreachable(_TAKES_NOTHING)
        elif code_to_category(status) not in ("Success", "Warning"):
            raise UserError(Message("The PACS did not store the result (status {status:04X})", status=status))
