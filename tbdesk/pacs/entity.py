"""tbdesk on a DICOM network."""

from pynetdicom import AE, _config

_config.LOG_HANDLER_LEVEL = "none"
_TIMEOUT_S = 10


def new_entity(title: str) -> AE:
    entity = AE(title)
    entity.maximum_pdu_size = 2**20  # With the default of 16 KiB a large film takes seconds.
    entity.connection_timeout = entity.acse_timeout = _TIMEOUT_S
    return entity
