"""Writes the phantoms in the forms that clinics have them."""

import cv2
import numpy as np
import SimpleITK as sitk
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate

from tbdesk.imaging.discovery import Finder, describe_image
from tbdesk.imaging.reading import read
from tests.phantoms import CT_SPACING_MM, chest


def picture(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix.lower(), pixels)[1].tobytes())
    return path


def dataset(pixels, **tags):
    made = Dataset()
    made.file_meta = FileMetaDataset()
    made.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    made.SpecificCharacterSet = "ISO_IR 192"
    made.SOPClassUID = uid.ComputedRadiographyImageStorage
    made.SOPInstanceUID = uid.generate_uid()
    made.Modality = "CR"
    if pixels is not None:
        made.Rows, made.Columns = pixels.shape[-2:]
        made.SamplesPerPixel, made.PhotometricInterpretation = 1, "MONOCHROME2"
        made.BitsAllocated = made.BitsStored = 8 * pixels.itemsize
        made.HighBit = tags.get("BitsStored", made.BitsStored) - 1
        made.PixelRepresentation = int(pixels.dtype.kind == "i")
        made.PixelData = pixels.tobytes()
    for keyword, value in tags.items():
        if keyword == "PixelPaddingValue":
            made.add_new(keyword, "SS" if value < 0 else "US", value)
        else:
            setattr(made, keyword, value)
    return made


def dicom(path, pixels, syntax=None, frame=None, **tags):
    made = dataset(pixels, **tags)
    if syntax:
        made.file_meta.TransferSyntaxUID = syntax
    if frame:
        made.PixelData = encapsulate([frame])
        made["PixelData"].VR, made["PixelData"].is_undefined_length = "OB", True
    path.parent.mkdir(parents=True, exist_ok=True)
    made.save_as(path, enforce_file_format=True)
    return path


def item(**tags):
    made = Dataset()
    for keyword, value in tags.items():
        setattr(made, keyword, value)
    return made


def lut(first, entries, bits=16):
    made = Dataset()
    made.add_new("LUTDescriptor", "US", [len(entries), first % 65536, bits])
    made.add_new("LUTData", "OW", np.array(entries, "<u2").tobytes())
    return made


def ct_slice(path, plane, z_mm, **tags):
    usual = {
        "SOPClassUID": uid.CTImageStorage,
        "Modality": "CT",
        "SeriesInstanceUID": "1.2.3",
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "ImagePositionPatient": [0, 0, z_mm],
        "PixelSpacing": list(CT_SPACING_MM[1:]),
        "RescaleSlope": 1,
        "RescaleIntercept": 0,
    }
    return dicom(path, np.ascontiguousarray(plane), **usual | tags)


def ct_series(folder, hu, prefix="", **tags):
    """Named out of order."""
    names = np.random.default_rng(1).permutation(len(hu))
    return [
        ct_slice(folder / f"{prefix}{names[z]}.dcm", plane, z * CT_SPACING_MM[0], **tags) for z, plane in enumerate(hu)
    ]


def volume_file(path, voxels, orientation="LPS"):
    image = sitk.GetImageFromArray(voxels)
    image.SetSpacing(CT_SPACING_MM[::-1])
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(sitk.DICOMOrient(image, orientation), str(path))
    return path


def sheet(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def opened(path):
    if path.is_dir():
        [source] = Finder().find([path])
        return read(source)
    return read(describe_image(path))


def little_films(folder, count, **tags):
    """Distinct files that are quick to make, for tests that need no score."""
    pixels = (np.random.default_rng(number).integers(0, 255, (30, 40), np.uint8) for number in range(count))
    if tags:
        return [dicom(folder / f"{number}.dcm", made, **tags) for number, made in enumerate(pixels)]
    return [picture(folder / f"{number}.png", made) for number, made in enumerate(pixels)]


def site(folder, count):
    """`count` healthy and `count` sick films of different people, and their labels sheet."""
    rows = ["path,label"]
    for number in range(2 * count):
        label = "tb" if number >= count else "normal"
        rows.append(f"{picture(folder / f'{number}.png', chest(number, label == 'tb')).name},{label}")
    return sheet(folder / "labels.csv", "\n".join(rows))
