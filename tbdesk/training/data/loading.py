"""Makes studies ready for a model, exactly as screening makes them ready."""

import math
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import xxhash

from tbdesk.domain.annotations import MASK
from tbdesk.domain.errors import TransientError, UnusableImage, UserError
from tbdesk.domain.files import check_writable, replacing
from tbdesk.domain.language import Message
from tbdesk.domain.study import Source
from tbdesk.domain.tasks import Input
from tbdesk.imaging.discovery import check_is_study
from tbdesk.imaging.film import Film
from tbdesk.imaging.geometry import Box
from tbdesk.imaging.masks import unpack_mask
from tbdesk.imaging.preparation import WORKING_PX, Prepared
from tbdesk.imaging.reading import read, read_film
from tbdesk.imaging.volume import Volume
from tbdesk.models.bundle import Bundle
from tbdesk.models.catalogue import PIPELINE
from tbdesk.screening.modality import PictureReader
from tbdesk.screening.scans import Scan
from tbdesk.screening.screener import Locator
from tbdesk.training.context import TrainingContext
from tbdesk.training.data.example import Example
from tbdesk.training.data.parallel import in_parallel
from tbdesk.training.data.splitting import with_copies_joined

_SPARE_BYTES = 500 * 2**20
_Loader = Callable[[Example, Source], Example]


def load(
    examples: Sequence[Example], recipe: Mapping[str, Any], base: Bundle | None, context: TrainingContext
) -> list[Example]:
    """Returns those that screening would give to the model. They lie on disk, so that many fit in memory."""
    kind, causes = context.task.input, []
    if kind is Input.FILM and examples:
        places = dict(zip(examples, on_disk((len(examples), WORKING_PX, WORKING_PX), context.cache), strict=True))

    def new_loader() -> _Loader:
        if kind is Input.FILM:
            locator = Locator(context.active)
            return lambda example, source: _load_film(example, source, locator, places[example])
        if kind is Input.SCAN:
            return lambda example, source: replace(example, stored=_scan_values(example, source, recipe, context.cache))
        reader = PictureReader(recipe, base)
        return lambda example, source: replace(example, stored=reader.values(read(source)), age=None, sex="")

    def load_one(loader: _Loader, example: Example) -> Example | None:
        assert example.source
        try:
            return loader(example, check_is_study(example.source, example.study_id))
        except TransientError as error:
            raise UserError(Message("{path}: {cause}", path=example.source.path, cause=error)) from error
        except UnusableImage as error:
            causes.append((Path(example.source.path).name, error))
            return None

    threads = 4 if kind is Input.FILM else 2
    made = in_parallel(new_loader, load_one, examples, context.reporter, Message("Reading studies"), threads)
    loaded = [example for example in made if example]
    if causes:
        context.reporter.note(
            Message(
                "Left out: {count} of {total} studies that screening would not score, such as {file} ({cause})",
                count=len(causes),
                total=len(examples),
                file=causes[0][0],
                cause=causes[0][1],
            )
        )
    return with_copies_joined(loaded, are_films=kind is Input.FILM)


def with_film(example: Example, film: Film, prepared: Prepared, crop: Box, place: np.ndarray | None = None) -> Example:
    """Returns the example with its prepared picture, which is kept in `place`, and with its masks on that grid."""
    stored = np.empty(prepared.picture.shape, np.float16) if place is None else place
    stored[:] = prepared.picture

    def packed(mask: np.ndarray) -> np.ndarray:
        return np.packbits(prepared.from_film_grid(mask) > 0.5)

    example = replace(example, stored=stored, crop=crop)
    if example.lesions:
        lesions = np.zeros(film.pixels.shape, np.uint8)
        for lesion in example.lesions:
            cv2.fillPoly(lesions, [np.rint(np.array(lesion.outline) - 0.5).astype(np.int32)], (1,))
        example = replace(example, packed_lesions=packed(lesions))
    return replace(example, packed_lungs=packed(unpack_mask(example.masks[MASK]))) if MASK in example.masks else example


def on_disk(shape: tuple[int, ...], cache: Path) -> np.ndarray:
    """Returns an array in half precision whose file has no name, so that no pixels stay behind after a crash."""
    cache.mkdir(mode=0o700, exist_ok=True)
    check_writable(cache / "films")
    if shutil.disk_usage(cache).free < (needed := 2 * math.prod(shape)):
        raise UserError(
            Message("These films need {size:.1f} GiB of free space in {folder}", size=needed / 2**30, folder=cache)
        )
    with tempfile.TemporaryFile(dir=cache) as file:
        return np.memmap(file, np.float16, "w+", shape=shape)


def _load_film(example: Example, source: Source, locator: Locator, place: np.ndarray) -> Example:
    film = read_film(source)
    if source.problem:
        raise UnusableImage(source.problem)
    prepared, lungs = locator.locate(film, unpack_mask(example.masks[MASK]) if MASK in example.masks else None)
    return with_film(example, film, prepared, lungs.crop, place)


def _scan_values(example: Example, source: Source, recipe: Mapping[str, Any], cache: Path) -> np.ndarray | Path:
    is_measured = recipe["preparation"] == "regions"
    if is_measured and example.regions:
        return np.array(example.regions)
    size = () if is_measured else (recipe["input_px"], recipe["slices"])
    key = xxhash.xxh3_64(repr((PIPELINE, recipe["preparation"], size)).encode())
    for field, data in sorted(example.masks.items()):
        key.update(field.encode() + data)
    if not (path := cache / example.study_id / f"{key.hexdigest()}.npy").exists():
        if not isinstance(volume := read(source), Volume):
            raise UnusableImage(Message("Not a CT scan"))
        values = Scan(volume, example.masks).values(recipe)
        cache.mkdir(mode=0o700, exist_ok=True)
        if shutil.disk_usage(cache).free < _SPARE_BYTES:  # The workspace needs room too.
            raise UserError(
                Message("The disk is nearly full of prepared scans. Free some space, or empty {folder}", folder=cache)
            )
        with replacing(path) as partial:
            np.save(partial, values)
    return np.load(path) if is_measured else path
