"""A model as one zip file, to go between clinics."""

import contextlib
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

from tbdesk.domain.errors import DamagedModel, UserError
from tbdesk.domain.files import check_writable, replacing
from tbdesk.domain.language import Message
from tbdesk.domain.tasks import TASKS
from tbdesk.models.bundle import CARD, MANIFEST, MEMBERS, NAME, TRAINED_ON, Bundle
from tbdesk.models.catalogue import Catalogue

MAX_MODEL_BYTES = 2 * 2**30
_MOST_PARTS = 64


def export_model(bundle: Bundle, target: Path) -> None:
    if bundle.holds_pixels:
        raise UserError(
            Message("{name} holds patients' films as its support vectors, so it cannot be exported", name=bundle.name)
        )
    with replacing(target) as partial, zipfile.ZipFile(partial, "w") as archive:
        for name, data in _contents(bundle, bundle.name):
            archive.writestr(name, data)


def import_model(catalogue: Catalogue, path: Path, name: str | None, try_out: Callable[[Bundle], None]) -> Bundle:
    """`try_out` runs the model once, and raises if it does not work."""
    assert catalogue.stored
    catalogue.stored.mkdir(mode=0o700, exist_ok=True)
    check_writable(catalogue.stored / MANIFEST)
    with tempfile.TemporaryDirectory(dir=catalogue.stored, prefix="._") as scratch:
        bundle = _unpacked(path, Path(scratch) / "in")
        place = catalogue.place_for(name or bundle.name)
        # Only what the manifests name is taken from the archive.
        checked = bundle.copied_to(Path(scratch) / "out" / place.name)
        try_out(checked)
        checked.folder.rename(place)
    return Bundle.open(place)


def _contents(bundle: Bundle, folder: str) -> Iterator[tuple[str, bytes]]:
    for name in (MANIFEST, TRAINED_ON, CARD):
        with contextlib.suppress(FileNotFoundError):
            yield f"{folder}/{name}", (bundle.folder / name).read_bytes()
    for name in bundle.files:
        yield f"{folder}/{name}", bundle.read(name)
    for member in bundle.member_bundles():
        yield from _contents(member, f"{folder}/{MEMBERS}/{member.name}")


def _unpacked(path: Path, folder: Path) -> Bundle:
    refusal = Message("{file} is damaged, or is not a tbdesk model", file=path.name)
    try:
        with zipfile.ZipFile(path) as archive:
            entries = archive.infolist()
            if sum(entry.file_size for entry in entries) > MAX_MODEL_BYTES or len(entries) > 8 * _MOST_PARTS:
                raise UserError(
                    Message(
                        "{file} is over the limit of {size} GiB or {parts} parts",
                        file=path.name,
                        size=MAX_MODEL_BYTES // 2**30,
                        parts=_MOST_PARTS,
                    )
                )
            archive.extractall(folder)
        [top] = (manifest.parent for manifest in folder.glob(f"*/{MANIFEST}"))
    except OSError as error:
        raise UserError(Message("Cannot import {path} ({cause})", path=path, cause=error.strerror)) from error
    except Exception as error:  # zipfile raises every kind of error for a damaged file.
        raise error if isinstance(error, UserError) else DamagedModel(refusal) from error
    bundle = Bundle.open(top)
    if (
        not NAME.fullmatch(bundle.name)
        or bundle.task not in TASKS
        or (TASKS[bundle.task].is_binary and not bundle.thresholds)
    ):
        raise DamagedModel(refusal)
    for part in bundle.parts():
        if not part.folder.is_relative_to(top):
            raise DamagedModel(refusal)
        for name in part.files:
            part.read(name)
    return bundle
