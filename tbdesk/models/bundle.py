"""A model on disk: a JSON manifest, a LiteRT graph, and the weights as safetensors for further training."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tbdesk.domain.errors import DamagedModel
from tbdesk.domain.thresholds import Bands, Thresholds

FORMAT = 1
MANIFEST = "manifest.json"
GRAPH = "graph.tflite"
WEIGHTS = "weights.safetensors"
TRAINED_ON = "trained-on.txt"


@dataclass(frozen=True)
class Bundle:
    folder: Path
    task: str
    recipe: dict[str, Any] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    """Each file's SHA-256."""
    members: dict[str, str] = field(default_factory=dict)
    """For an ensemble, the hash of each bundle that it averages. They lie in folders beside this one."""
    thresholds: Thresholds | None = None
    bands: Bands | None = None
    settings: dict[str, float] = field(default_factory=dict)

    @classmethod
    def open(cls, folder: Path) -> "Bundle":
        try:
            manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
            if manifest.pop("format") != FORMAT:
                raise DamagedModel(f"The model {folder.name} needs a newer tbdesk")
            for name, kind in (("thresholds", Thresholds), ("bands", Bands)):
                manifest[name] = kind(**manifest[name]) if manifest.get(name) else None
            return cls(folder, **manifest)
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise DamagedModel(f"The model {folder.name} is missing or damaged; install tbdesk again") from error

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def hash(self) -> str:
        """Changes with anything that changes the model's output."""
        return sha256(json.dumps([self.recipe, self.files, self.members, self.settings], sort_keys=True).encode())

    def member_bundles(self) -> list["Bundle"]:
        members = [Bundle.open(self.folder.parent / name) for name in self.members]
        for member in members:
            if member.hash != self.members[member.name]:
                raise DamagedModel(f"The model {member.name} is not the one that {self.name} was built on")
        return members

    def read(self, name: str) -> bytes:
        try:
            data = (self.folder / name).read_bytes()
        except OSError as error:
            raise DamagedModel(f"The model {self.name} lacks its file {name}; install tbdesk again") from error
        if sha256(data) != self.files.get(name):
            raise DamagedModel(f"The file {name} of the model {self.name} is damaged; install tbdesk again")
        return data

    def trained_on(self) -> frozenset[str]:
        """The IDs of the studies that trained the model, whose scores say nothing about their labels."""
        if self.members:
            return frozenset().union(*(member.trained_on() for member in self.member_bundles()))
        return frozenset((self.folder / TRAINED_ON).read_text(encoding="ascii").split())

    def save_trained_on(self, study_ids: Iterable[str]) -> None:
        (self.folder / TRAINED_ON).write_text("\n".join(sorted(study_ids)) + "\n", encoding="ascii")

    def save(self) -> None:
        manifest = {"format": FORMAT, **asdict(self)}
        del manifest["folder"]
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


def write_bundle(folder: Path, task: str, recipe: dict[str, Any], files: dict[str, bytes]) -> Bundle:
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    bundle = Bundle(folder, task, recipe, {name: sha256(data) for name, data in files.items()})
    bundle.save()
    return bundle


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
