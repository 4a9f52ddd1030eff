"""tbdesk on a DICOM network."""

import socket
from typing import Any

from pynetdicom import AE, _config
from pynetdicom.transport import ThreadedAssociationServer

_config.LOG_HANDLER_LEVEL = "none"
_config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False  # They hold patients' names.
VERIFICATION = "1.2.840.10008.1.1"
"""The SOP class of C-ECHO, with which machines test a link."""
_TIMEOUT_S = 10


class _ExclusiveServer(ThreadedAssociationServer):
    def server_bind(self) -> None:
        # pynetdicom sets SO_REUSEADDR, which on Windows lets a second program listen on the same port.
        if exclusive := getattr(socket, "SO_EXCLUSIVEADDRUSE", None):
            assert self.socket
            self.socket.setsockopt(socket.SOL_SOCKET, exclusive, 1)
            self.socket.settimeout(self.ae.network_timeout)
            self.socket.bind(self.server_address)
        else:
            super().server_bind()


class Entity(AE):
    """An application entity that never shares the port that it listens on."""

    def __init__(self, title: str) -> None:
        super().__init__(title)
        self.maximum_pdu_size = 2**20  # With the default of 16 KiB a large film takes seconds.
        self.connection_timeout = self.acse_timeout = _TIMEOUT_S

    def make_server(self, *arguments: Any, **options: Any) -> Any:
        options["server_class"] = _ExclusiveServer
        return super().make_server(*arguments, **options)
