"""A job is plain data, kept in a file so that it can go on after a restart."""

import base64
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tbdesk.domain.annotations import pack, unpack_lesions
from tbdesk.domain.errors import UserError
from tbdesk.domain.files import write_whole
from tbdesk.domain.samples import Sample
from tbdesk.domain.study import Header, Source
from tbdesk.training.recipes import Recipe

JOB_FILE = "job.json"


@dataclass(frozen=True)
class Job:
    name: str
    task: str
    recipe: Recipe
    samples: tuple[Sample, ...]
    folds: int = 0
    weights_folder: str = ""
    variant: str = ""
    """What tells it apart in a sweep."""

    def save(self, folder: Path) -> None:
        samples = list(map(_stored, self.samples))
        write_whole(
            folder / JOB_FILE, json.dumps(vars(self) | {"recipe": asdict(self.recipe), "samples": samples}).encode()
        )

    @classmethod
    def load(cls, folder: Path) -> "Job":
        try:
            stored = json.loads((folder / JOB_FILE).read_bytes())
            samples = tuple(_sample(*sample) for sample in stored["samples"])
            return cls(**stored | {"recipe": Recipe(**stored["recipe"]), "samples": samples})
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise UserError(f"There is no stopped job named {folder.name} that can go on") from error


def _stored(sample: Sample) -> list[Any]:
    slice_masks = [(field, base64.b64encode(data).decode()) for field, data in sample.slice_masks]
    return [*sample[:3], pack(sample.lesions), base64.b64encode(sample.mask or b"").decode(), slice_masks, *sample[6:]]


def _sample(
    study_id: str,
    source: list[Any],
    label: str,
    lesions: str,
    mask: str,
    slice_masks: Sequence[tuple[str, str]] = (),
    previous_tb: bool | None = None,
    regions: Sequence[float] = (),
) -> Sample:
    return Sample(
        study_id,
        Source._make(source)._replace(files=tuple(source[3]), header=Header(*source[5])),
        label,
        tuple(unpack_lesions(lesions)),
        base64.b64decode(mask) or None,
        tuple((field, base64.b64decode(data)) for field, data in slice_masks),
        previous_tb,
        tuple(regions),
    )
