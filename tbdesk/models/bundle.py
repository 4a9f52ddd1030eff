"""A model on disk: a JSON manifest, with a LiteRT graph, arrays as safetensors, or the bundles that it is made of."""

import hashlib
import json
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy

from tbdesk.domain.errors import DamagedModel
from tbdesk.domain.files import write_whole
from tbdesk.domain.language import Message
from tbdesk.domain.tasks import TASKS
from tbdesk.domain.thresholds import Bands, Thresholds

T = TypeVar("T")
FORMAT = 1
MANIFEST = "manifest.json"
GRAPH = "graph.tflite"
WEIGHTS = "weights.safetensors"
TRAINED_ON = "trained-on.txt"
CARD = "CARD.md"
OUT_OF_FOLD = "out-of-fold.json"
MEMBERS = "members"
NAME = re.compile(r"\w(?:[\w.\-]{0,62}\w)?")
# The settings that must be above zero in a model of a scan.
_VALIDATION = {
    "spare_patients": Message("Its validation needs at least 10 patients of each of two labels"),
    "above_chance": Message("Its cross-validation does not show that it beats chance"),
    "above_facts": Message("Its cross-validation does not show that the scan adds to what age, sex and history give"),
}


@dataclass(frozen=True, slots=True)
class FindingThresholds:
    score: float
    """A finding is present from this score."""
    outline: float
    """Its map is outlined at this level, from 0 to 1."""


@dataclass(frozen=True)
class Bundle:
    folder: Path
    task: str
    kind: str
    recipe: dict[str, Any] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    """Each file's SHA-256."""
    members: dict[str, str] = field(default_factory=dict)
    """The hash of each bundle that this one is made of."""
    thresholds: Thresholds | None = None
    bands: Bands | None = None
    settings: dict[str, float] = field(default_factory=dict)
    maps: Sequence[str] = ()
    """The fine maps that a network's graph gives after its features."""
    findings: dict[str, FindingThresholds] = field(default_factory=dict)
    """The kinds of finding that measured well enough to be named."""

    @classmethod
    def open(cls, folder: Path) -> "Bundle":
        try:
            manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
            if manifest.pop("format") != FORMAT:
                raise DamagedModel(Message("The model {name} needs a newer tbdesk", name=folder.name))
            for name, kind in (("thresholds", Thresholds), ("bands", Bands)):
                manifest[name] = kind(**manifest[name]) if manifest.get(name) else None
            findings = {kind: FindingThresholds(**each) for kind, each in manifest.pop("findings", {}).items()}
            bundle = cls(folder, maps=tuple(manifest.pop("maps", ())), findings=findings, **manifest)
            if not (bundle.files.keys() <= {GRAPH, WEIGHTS} and all(map(NAME.fullmatch, bundle.members.keys()))):
                raise ValueError("It names files outside itself")
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise DamagedModel(Message("The model {name} is missing or damaged", name=folder.name)) from error
        return bundle

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def hash(self) -> str:
        """Changes with anything that changes the model's output."""
        return sha256(
            json.dumps([self.kind, self.recipe, self.files, self.members, self.settings], sort_keys=True).encode()
        )

    @property
    def holds_pixels(self) -> bool:
        """The support vectors of an SVM on pixels are patients' films."""
        return any(part.kind == "svm" and not part.members for part in self.parts())

    @property
    def refusal(self) -> str:
        """Why it may not be used on patients. Empty if it may."""
        unmet = [text for name, text in _VALIDATION.items() if not self.settings.get(name, 0) > 0]
        return unmet[0] if unmet and self.task in TASKS and TASKS[self.task].reads_scans else ""

    def load(self, kinds: Mapping[str, Callable[["Bundle"], T]]) -> T:
        if self.kind not in kinds:
            raise DamagedModel(Message("The model {name} is of a kind that this tbdesk does not know", name=self.name))
        return kinds[self.kind](self)

    def member_bundles(self) -> list["Bundle"]:
        """A clinic's model holds copies of its members, so an upgrade cannot change it. Shipped ones share theirs."""
        inside, beside = self.folder / MEMBERS, self.folder.parent
        members = [Bundle.open((inside if (inside / name).is_dir() else beside) / name) for name in self.members]
        for member in members:
            if member.hash != self.members[member.name]:
                raise DamagedModel(
                    Message(
                        "The model {member} is not the one that {name} was built on", member=member.name, name=self.name
                    )
                )
        return members

    def parts(self) -> Iterator["Bundle"]:
        yield self
        for member in self.member_bundles():
            yield from member.parts()

    def read(self, name: str) -> bytes:
        try:
            data = (self.folder / name).read_bytes()
        except OSError as error:
            raise DamagedModel(Message("The model {name} lacks its file {file}", name=self.name, file=name)) from error
        if sha256(data) != self.files.get(name):
            raise DamagedModel(Message("The file {file} of the model {name} is damaged", file=name, name=self.name))
        return data

    def arrays(self) -> dict[str, np.ndarray]:
        return safetensors.numpy.load(self.read(WEIGHTS))

    def trained_on(self) -> frozenset[str]:
        """The IDs of the studies that trained the model, whose scores say nothing about how good it is."""
        lists = (part.folder / TRAINED_ON for part in self.parts())
        return frozenset(
            study_id for path in lists if path.exists() for study_id in path.read_text("ascii", "replace").split()
        )

    def save_trained_on(self, study_ids: Iterable[str]) -> None:
        write_whole(self.folder / TRAINED_ON, "".join(f"{study_id}\n" for study_id in sorted(set(study_ids))).encode())

    def out_of_fold(self) -> dict[str, float]:
        """Returns the logits of studies that trained the model, each from a fit that did not see its patient."""
        try:
            return json.loads((self.folder / OUT_OF_FOLD).read_bytes())
        except (OSError, ValueError):
            return {}

    def save_out_of_fold(self, logits: Mapping[str, float]) -> None:
        """They stay at the clinic: a copy or an export of the model leaves them out."""
        write_whole(self.folder / OUT_OF_FOLD, json.dumps(logits).encode())

    def saved(self, **changes: Any) -> "Bundle":
        changed = replace(self, **changes)
        manifest = {"format": FORMAT, **asdict(changed)}
        del manifest["folder"]
        write_whole(changed.folder / MANIFEST, f"{json.dumps(manifest, indent=2)}\n".encode())
        return changed

    def copied_to(self, folder: Path) -> "Bundle":
        """With its members inside it."""
        if folder != self.folder:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            for name in (*self.files, TRAINED_ON, CARD):
                if (self.folder / name).exists():
                    shutil.copyfile(self.folder / name, folder / name)
            for member in self.member_bundles():
                member.copied_to(folder / MEMBERS / member.name)
        return self.saved(folder=folder)


def write_bundle(
    folder: Path,
    task: str,
    kind: str,
    recipe: dict[str, Any],
    files: dict[str, bytes],
    members: Sequence[Bundle] = (),
    shared: Sequence[Bundle] = (),
) -> Bundle:
    """The `shared` members lie beside it, and are not copied."""
    for name, data in files.items():
        write_whole(folder / name, data)
    for member in members:
        if member not in shared:
            member.copied_to(folder / MEMBERS / member.name)
    hashes = {name: sha256(data) for name, data in files.items()}
    return Bundle(folder, task, kind, recipe, hashes, {member.name: member.hash for member in members}).saved()


def packed(arrays: dict[str, np.ndarray]) -> bytes:
    return safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
