"""The self-test's checks. Each runs in a child process on drawings, and returns what it found or raises."""

import json
from collections.abc import Callable
from pathlib import Path

import imagecodecs
import numpy as np
import openpyxl
import pi_heif
from pydicom import uid
from pydicom.pixels.encoders.base import RLELosslessEncoder

from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message
from tbdesk.domain.tasks import TASKS
from tbdesk.imaging import drawn_files
from tbdesk.imaging.ct.lungs import LEFT, RIGHT, mask_lungs
from tbdesk.imaging.dicom.pixels import READABLE_SYNTAXES
from tbdesk.imaging.discovery import Finder, describe_image
from tbdesk.imaging.film import Film
from tbdesk.imaging.geometry import Box
from tbdesk.imaging.phantoms import chest, chest_ct
from tbdesk.imaging.preparation import prepare
from tbdesk.imaging.reading import read, read_film
from tbdesk.imaging.volume import Volume
from tbdesk.jobs.log import log_fault
from tbdesk.models.bundle import Bundle
from tbdesk.models.catalogue import SHIPPED
from tbdesk.models.classifiers import load_classifier
from tbdesk.models.cross_validated import CROSS_VALIDATED, CrossValidated, base_of
from tbdesk.models.graph import Graph
from tbdesk.models.maps import Mapper, finding_logit
from tbdesk.models.protocol import Inputs
from tbdesk.screening.modality import PictureReader
from tbdesk.sheets.tables import read_sheet

EXPECTED = "expected.json"
"""Beside the shipped models: what each gave on two drawn films when it was built."""
_TOLERANCE = 0.5  # In logits. 8-bit graphs round a little differently on each kind of processor.
_LOSSY_ERROR = 0.02
_LEAST_DICE = 0.9


def _lossless_jpeg(pixels: np.ndarray) -> bytes:
    return bytes(imagecodecs.jpeg8_encode(pixels, lossless=True, predictor=1, bitspersample=12))


def _rle(pixels: np.ndarray) -> bytes:
    return RLELosslessEncoder.encode(drawn_files.dataset(pixels), encoding_plugin="pydicom")


_ENCODERS: dict[uid.UID, Callable[[np.ndarray], bytes | bytearray]] = {
    uid.RLELossless: _rle,
    uid.JPEGBaseline8Bit: lambda pixels: imagecodecs.jpeg8_encode(pixels, 95),
    uid.JPEGExtended12Bit: lambda pixels: imagecodecs.jpeg8_encode(pixels, 95, bitspersample=12),
    uid.JPEGLossless: _lossless_jpeg,
    uid.JPEGLosslessSV1: _lossless_jpeg,
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEGLSNearLossless: lambda pixels: imagecodecs.jpegls_encode(pixels, 2),
    uid.JPEG2000Lossless: lambda pixels: imagecodecs.jpeg2k_encode(pixels, codecformat="j2k", reversible=True),
    uid.JPEG2000: lambda pixels: imagecodecs.jpeg2k_encode(pixels, 80, codecformat="j2k", reversible=False),
    **dict.fromkeys(
        (uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K),
        lambda pixels: imagecodecs.htj2k_encode(pixels, reversible=True),
    ),
}
_LOSSY = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless, uid.JPEG2000, ".jpg", ".webp")


def decoders(folder: Path) -> str:
    failed = []
    for form in (*READABLE_SYNTAXES, ".png", ".jpg", ".tif", ".bmp", ".webp"):
        is_deep = form not in (uid.JPEGBaseline8Bit, ".jpg", ".bmp", ".webp")
        pixels = chest()[::4, ::4].astype(np.uint16 if is_deep else np.uint8) * (16 if is_deep else 1)
        try:
            decoded = read_film(describe_image(_written(folder, form, pixels))).pixels
            allowed = _LOSSY_ERROR * pixels.max() if form in _LOSSY else 0
            is_right = np.abs(decoded - pixels.astype(float)).mean() <= allowed
        except Exception as error:  # Whatever stops one decoder, the others are still tried.
            log_fault(error)
            is_right = False
        if not is_right:
            failed.append(form.name if isinstance(form, uid.UID) else form)
    if not pi_heif.libheif_info()["decoders"]:  # It cannot write a picture to try.
        failed.append(".heic")
    if failed:
        raise UserError(Message("Images in these forms cannot be read: {forms}", forms="; ".join(failed)))
    return Message("{count} DICOM transfer syntaxes, PNG, JPEG, TIFF, BMP, WebP and HEIC", count=len(READABLE_SYNTAXES))


def _written(folder: Path, form: str, pixels: np.ndarray) -> Path:
    if not isinstance(form, uid.UID):
        return drawn_files.picture(folder / f"film{form}", pixels)
    frame = bytes(_ENCODERS[form](pixels)) if form.is_compressed else None
    stored = pixels if form.is_little_endian else pixels.byteswap()
    return drawn_files.dicom(folder / "film.dcm", stored, form, frame, BitsStored=min(12, 8 * pixels.itemsize))


def ct_masks(folder: Path) -> str:
    hu, truth = chest_ct()
    drawn_files.ct_series(folder / "ct", hu)
    drawn_files.volume_file(folder / "ct" / "scan.nii.gz", hu)
    dice = []
    for volume in map(read, Finder().find([folder / "ct"])):
        assert isinstance(volume, Volume)
        mask = mask_lungs(volume)
        for side, lung in ((RIGHT, truth["right"]), (LEFT, truth["left"])):
            dice.append(2 * ((mask == side) & lung).sum() / ((mask == side).sum() + lung.sum()))
    if len(dice) < 4 or min(dice) < _LEAST_DICE:
        raise UserError(Message("The lungs of a drawn CT were not found where they are"))
    return Message("Dice {dice:.2f} on a drawn scan, as DICOM and as NIfTI", dice=min(dice))


def sheets(folder: Path) -> str:
    rows = [["patient_id", "name"], ["P1", "Иванова Мария"]]
    (folder / "sheet.csv").write_text("".join(f"{';'.join(row)}\n" for row in rows), "utf-16")
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.worksheets[0].append(row)
    workbook.save(folder / "sheet.xlsx")
    for name in ("sheet.csv", "sheet.xlsx"):
        if [list(row.cells.values()) for row in read_sheet(folder / name, rows[0][:1], rows[0][1:])] != rows[1:]:
            raise UserError(Message("What was saved did not come back"))
    return Message("A workbook and a CSV file")


def models(_: Path) -> str:
    try:
        expected = json.loads((SHIPPED / EXPECTED).read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(Message("The models' reference answers are missing or damaged")) from error
    for name, wanted in expected.items():
        bundle = Bundle.open(SHIPPED / name)
        for part in bundle.parts():
            for file in part.files:
                part.read(file)
        if bundle.hash != wanted["hash"]:
            raise UserError(Message("The model {name} is not the one that this tbdesk ships", name=name))
        if not np.allclose(model_outputs(bundle), wanted["outputs"], rtol=0.03, atol=_TOLERANCE):
            raise UserError(
                Message("The model {name} gives wrong answers on this computer. Do not screen with it", name=name)
            )
    return Message("{count} models are whole, and answer as they did when built", count=len(expected))


def model_outputs(bundle: Bundle) -> list[float]:
    films = [Film(chest(1, is_sick)) for is_sick in (False, True)]
    pictures = [prepare(film).picture for film in films]
    if bundle.kind == CROSS_VALIDATED:
        reader, model = PictureReader(bundle.recipe, base_of(bundle)), CrossValidated(bundle)
        return [10 * chance for film in films for chance in model.chances(Inputs(reader.values(film)))[-1].tolist()]
    if bundle.task in TASKS and TASKS[bundle.task].classifies_films:
        classifier = load_classifier(bundle)
        return [classifier.assess(picture, Box()).logit for picture in pictures]
    if bundle.maps and bundle.members:
        mapper = Mapper(bundle)
        return [finding_logit(logits) for picture in pictures for logits in mapper.maps(picture, Box()).values()]
    graph = Graph(bundle)
    return [float(graph.run(picture, Box()).mean()) for picture in pictures]
