"""Writes the phantoms in the forms that clinics have them."""

import numpy as np
from pydicom import Dataset

from tbdesk.imaging.discovery import Finder, describe_image
from tbdesk.imaging.drawn_files import dicom, picture
from tbdesk.imaging.phantoms import chest
from tbdesk.imaging.reading import read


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
