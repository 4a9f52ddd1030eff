"""Reads lesions from boxes.csv, and from the files of COCO, labelme and Pascal VOC."""

import json
import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any
from xml.etree import ElementTree

from tbdesk.domain.annotations import LESION_KINDS, Lesion
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message
from tbdesk.sheets import cells
from tbdesk.sheets.grids import read_file
from tbdesk.sheets.headers import Choices
from tbdesk.sheets.layout import find_tables
from tbdesk.sheets.statements import Statement, Statements, beside
from tbdesk.sheets.words import split_words

BOXES_FILE = "boxes.csv"
CORNERS = ("x0", "y0", "x1", "y1")
OUTLINE_SUFFIXES = (".json", ".xml")
_IMAGE_FOLDERS = ("", "images", "JPEGImages")
_CIRCLE_CORNERS = 24
_MALFORMED = (ValueError, KeyError, TypeError, IndexError, AttributeError, OverflowError)


class NotOutlines(UserError):
    """The file is JSON or XML of another kind."""


def read_boxes(sheet: Path) -> Statements:
    """Returns a statement for each image that a boxes.csv names."""
    layout = find_tables(sheet, ("path", "study_id"), (*CORNERS, "finding", "polygon", "slice"), Choices())
    found = Statements(notes=list(layout.notes), layout=layout)
    images: dict[tuple[str, str], Statement] = {}
    for table in layout.used:
        marks = cells.decimal_marks(text for column in table.having(*CORNERS) for text in table.texts(column))
        for row in table.rows:
            place, values = table.place_of(row), table.by_field(row)
            key = values.get("path", ""), values.get("study_id", "")
            try:
                lesion = _lesion_of_row(values, marks)
            except ValueError as error:
                found.problems.append(Message("{place}: {cause}", place=place, cause=error.args[0]))
                continue
            if key not in images:
                images[key] = Statement(place, beside(sheet, key[0]), key[1])
            images[key].lesions.append(lesion)
    found.rows = list(images.values())
    return found


def read_outlines(files: Iterable[Path], skip_others: bool = False) -> Statements:
    """Returns a statement for each image that has a lesion in these files."""
    reader = _Reader()
    for file in files:
        try:
            reader.read(file)
        except NotOutlines:
            if not skip_others:
                raise
            reader.other_files += 1
    return reader.finish()


def outline_files(top: Path) -> list[Path]:
    return sorted(
        Path(folder, name)
        for folder, _, names in os.walk(top)
        for name in names
        if name.lower().endswith(OUTLINE_SUFFIXES) and not name.startswith(".")
    )


def _lesion_of_row(row: dict[str, str], decimal_marks: set[str]) -> Lesion:
    if lacking := [corner for corner in CORNERS if corner not in row and "polygon" not in row]:
        raise ValueError(Message("{column} is empty", column=lacking[0]))
    numbers = row.get("polygon", "").split() or [
        cells.without_thousands(row[corner], decimal_marks) for corner in CORNERS
    ]
    return _lesion(row.get("finding", ""), numbers, row.get("slice", 0))


def _lesion(name: object, coordinates: Sequence[object], index: object = 0) -> Lesion:
    """Takes x and y in turn: of two corners for a box, or of more for a polygon."""
    numbers = [cells.number(str(value)) for value in coordinates]
    if len(numbers) % 2 or len(numbers) < 4:
        raise ValueError(Message("a polygon needs an x and a y for each corner"))
    kind = str(name or "other").strip().casefold()
    code = "_".join(split_words(kind))
    points = tuple(zip(numbers[::2], numbers[1::2], strict=True))
    lesion = Lesion(code if code in LESION_KINDS else kind, points, int(cells.number(str(index))))
    left, top, right, bottom = lesion.bounds
    if left == right or top == bottom:
        raise ValueError(Message("the box has no area"))
    box = lesion._replace(points=((left, top), (right, bottom)))
    return box if len(points) == 2 or set(points) == set(box.outline) else lesion


class _Reader:
    def __init__(self) -> None:
        self.other_files = 0
        self._found = Statements()
        self._without_area: Counter[str] = Counter()
        self._painted = self._unmarked = 0
        self._formats: Counter[str] = Counter()

    def read(self, file: Path) -> None:
        data = read_file(file)
        try:
            if file.suffix.lower() == ".xml":
                root = ElementTree.fromstring(data)
                if root.tag == "annotation":
                    return self._pascal_voc(file, root)
            elif isinstance(document := json.loads(data), dict):
                if "shapes" in document:
                    return self._labelme(file, document)
                if "images" in document and "annotations" in document:
                    return self._coco(file, document)
        except (*_MALFORMED, ElementTree.ParseError, LookupError, RecursionError) as error:
            message = Message("{name} is damaged, or lacks a part that it needs ({cause})", name=file.name, cause=error)
            self._found.problems.append(message)
            return None
        raise NotOutlines(Message("{name} is not a COCO, labelme or Pascal VOC file", name=file.name))

    def finish(self) -> Statements:
        notes = self._found.notes
        for name, count in self._formats.items():
            notes.append(Message.counted("Read {count} {name} file", "Read {count} {name} files", count, name=name))
        for shape, count in self._without_area.items():
            notes.append(
                Message("Left out, since they have no area: {shape} shapes ({count})", shape=shape, count=count)
            )
        if self._painted:
            notes.append(Message("Painted masks, of which only the box was taken: {count}", count=self._painted))
        if self._unmarked:
            notes.append(Message("Left out: images with no lesion ({count})", count=self._unmarked))
        if self.other_files:
            notes.append(Message("Left out: JSON or XML files of other kinds ({count})", count=self.other_files))
        return self._found

    def _coco(self, file: Path, document: dict[str, Any]) -> None:
        self._formats["COCO"] += 1
        kinds = {category["id"]: category["name"] for category in document.get("categories", ())}
        by_image = defaultdict(list)
        for annotation in document["annotations"]:
            by_image[str(annotation["image_id"])].append(annotation)
        for image in document["images"]:
            name = image["file_name"]
            shapes = (
                (kinds.get(annotation.get("category_id")), coordinates)
                for annotation in by_image.pop(str(image["id"]), ())
                for coordinates in self._coco_shapes(annotation)
            )
            # instances_train2017.json goes with the folder train2017.
            path = _find_image(file, name, file.stem.rpartition("_")[2], f"images/{file.stem.rpartition('_')[2]}")
            statement = Statement(f"{file.name}, {name}", path, image.get("study_id", ""))
            self._add(statement, shapes, (image.get("width"), image.get("height")), image.get("slice", 0))
        for image_id in by_image:
            self._found.problems.append(
                Message(
                    "{name}: it has lesions for the image {id}, which it does not list", name=file.name, id=image_id
                )
            )

    def _coco_shapes(self, annotation: dict[str, Any]) -> Iterator[Sequence[object]]:
        polygons = annotation.get("segmentation")
        if isinstance(polygons, list) and any(polygons):
            yield from filter(None, polygons) if isinstance(polygons[0], list) else [polygons]
        else:
            self._painted += isinstance(polygons, dict)
            left, top, width, height = map(float, annotation["bbox"])
            yield left, top, left + width, top + height

    def _labelme(self, file: Path, document: dict[str, Any]) -> None:
        self._formats["labelme"] += 1
        shapes = []
        for shape in document["shapes"]:
            kind, points = shape.get("shape_type") or "polygon", shape["points"]
            if kind == "circle":
                (x, y), radius = points[0], math.dist(*points)
                angles = (2 * math.pi * step / _CIRCLE_CORNERS for step in range(_CIRCLE_CORNERS))
                points = [(round(x + radius * math.cos(a), 2), round(y + radius * math.sin(a), 2)) for a in angles]
            elif kind not in ("polygon", "rectangle", "oriented_rectangle", "mask"):
                self._without_area[kind] += 1
                continue
            self._painted += kind == "mask"
            shapes.append((shape.get("label"), [value for point in points for value in point]))
        if flags := [name for name, is_set in (document.get("flags") or {}).items() if is_set]:
            self._found.notes.append(
                Message("Left out of {name}: its flags ({flags})", name=file.name, flags=", ".join(flags))
            )
        statement = Statement(file.name, _find_image(file, document["imagePath"]))
        self._add(statement, shapes, (document.get("imageWidth"), document.get("imageHeight")))

    def _pascal_voc(self, file: Path, root: ElementTree.Element) -> None:
        self._formats["Pascal VOC"] += 1
        shapes: list[tuple[object, Sequence[object]]] = []
        for item in root.findall("object"):
            corners = [part.text for part in item.iterfind("polygon//*") if part.tag.rstrip("0123456789") in ("x", "y")]
            if corners:
                shapes.append((item.findtext("name"), corners))
            else:
                left, top, right, bottom = (
                    cells.number(item.findtext(f"bndbox/{side}", "")) for side in ("xmin", "ymin", "xmax", "ymax")
                )
                # It counts pixels from 1, and a box includes its last one.
                shapes.append((item.findtext("name"), (max(left - 1, 0), max(top - 1, 0), right, bottom)))
        name = (root.findtext("filename") or root.findtext("path") or "").strip()
        path = _find_image(file, name, (root.findtext("folder") or "").strip())
        self._add(Statement(file.name, path), shapes, (root.findtext("size/width"), root.findtext("size/height")))

    def _add(
        self,
        statement: Statement,
        shapes: Iterable[tuple[object, Sequence[object]]],
        size: tuple[Any, Any],
        index: object = 0,
    ) -> None:
        try:
            statement.lesions = [_lesion(kind, coordinates, index) for kind, coordinates in shapes]
            width, height = (cells.number(str(side or 0)) for side in size)
        except _MALFORMED as error:
            cause = error.args[0] if isinstance(error.args[0], Message) else Message("a shape lacks its corners")
            self._found.problems.append(Message("{place}: {cause}", place=statement.place, cause=cause))
            return
        statement.drawn_size = (width, height) if width > 0 and height > 0 else None
        if statement.lesions:
            self._found.rows.append(statement)
        else:
            self._unmarked += 1


def _find_image(file: Path, name: str, *folders: str) -> Path | None:
    """Looks where these tools keep images: beside the file, or in a folder in or beside its own."""
    if not name:
        return None
    places = (
        beside(file, os.path.join(up, folder, typed))
        for typed in dict.fromkeys((name, PureWindowsPath(name).name))
        for up in ("", "..")
        for folder in (*_IMAGE_FOLDERS, *folders)
    )
    return next((place for place in places if place and os.path.exists(place)), beside(file, name))
