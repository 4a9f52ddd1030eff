"""A job is plain data, kept in a file so that it can go on after a restart."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from tbdesk.domain.errors import UserError
from tbdesk.domain.files import write_whole
from tbdesk.domain.language import Message
from tbdesk.training.data.example import Example

JOB_FILE = "job.json"


@dataclass(frozen=True)
class Job:
    name: str
    task: str
    recipe: dict[str, Any]
    examples: tuple[Example, ...]
    folds: int = 0
    weights_folder: str = ""
    variant: str = ""
    """Tells it apart in a sweep."""

    def save(self, folder: Path) -> None:
        # msgspec's own encoder refuses a file name that is not valid text.
        write_whole(folder / JOB_FILE, json.dumps(msgspec.to_builtins(self, enc_hook=str)).encode())

    @classmethod
    def load(cls, folder: Path) -> "Job":
        try:
            stored = json.loads((folder / JOB_FILE).read_bytes())
            return msgspec.convert(stored, cls, dec_hook=lambda kind, text: kind(text))
        except (OSError, ValueError) as error:
            raise UserError(Message("There is no stopped job named {name} that can go on", name=folder.name)) from error
