"""A result as the JSON that the workspace keeps."""

from dataclasses import asdict
from typing import Any

import msgspec

from tbdesk.domain.language import Message
from tbdesk.domain.results import Measured, NotScreened, Result, Screened

_TYPES: dict[str, type[Result]] = {"Screened": Screened, "Measured": Measured, "NotScreened": NotScreened}


def pack_result(result: Result) -> str:
    return msgspec.json.encode({"type": type(result).__name__, **asdict(result)}, enc_hook=_to_builtins).decode()


def unpack_result(text: str) -> Result:
    stored = msgspec.json.decode(text)
    if pneumonia := stored.get("pneumonia"):  # Releases up to 0.2.1 kept it apart from other findings.
        model, score, threshold = pneumonia
        stored["findings"] = [{"kind": "pneumonia", "score": score, "threshold": threshold, "model": model}]
    return msgspec.convert(stored, _TYPES[stored["type"]], dec_hook=lambda _, message: Message.from_builtins(message))


def _to_builtins(value: Any) -> Any:
    """Takes what msgspec does not know: a message, or one of NumPy's numbers."""
    return value.to_builtins() if isinstance(value, Message) else value.item()
