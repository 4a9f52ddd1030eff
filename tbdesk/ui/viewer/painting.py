"""Paints a plane's pixels, its overlays and the text around it."""

from dataclasses import dataclass

import cv2
import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QTransform

from tbdesk.desk.worklist.viewing import PLANE_NAMES, SLABS, Viewing
from tbdesk.domain.language import tr
from tbdesk.imaging import rendering
from tbdesk.imaging.film import Film
from tbdesk.ui.theme import ACCENT, LUNG_COLOURS, SCAN_LESION_COLOURS

_Align = Qt.AlignmentFlag
_OPPOSITES = dict(zip("LRAPHF", "RLPAFH", strict=True))
_FILL_ALPHA = 60
_CORNER_TEXT = "#c3cad4"
_HEAT = [QColor(*colour).rgba() for colour in rendering.HEAT.tolist()]


@dataclass
class Layers:
    """What is drawn over every study."""

    mask: bool = False
    mask_filled: bool = False
    findings: bool = True
    heart: bool = True
    heatmap: bool = False
    text: bool = True
    crosshair: bool = False
    is_blind: bool = False


class PlanePainter:
    """Keeps each stage's last result, so that a drag redoes only the stages that it changes."""

    def __init__(self) -> None:
        self._filtered: tuple[object, Film] | None = None
        self._pyramid: tuple[Film, rendering.Pyramid] | None = None
        self._sample: tuple[object, np.ndarray] | None = None
        self._heat: tuple[object, QImage] | None = None

    def paint(
        self, painter: QPainter, viewing: Viewing, axis: int, transform: QTransform, layers: Layers, is_hurried: bool
    ) -> None:
        film, curve = viewing.film(axis), viewing.curve
        rows, columns = film.pixels.shape
        target = transform.mapRect(QRectF(0, 0, columns, rows)).toRect() & painter.window()
        if target.isEmpty():
            return
        # Filters take too long to follow a drag of the window, and come back when it ends.
        if viewing.filter != "none" and not is_hurried:
            if not self._filtered or self._filtered[0] != (film, curve, viewing.filter):
                self._filtered = (film, curve, viewing.filter), rendering.filtered(film, curve, viewing.filter)
            film, curve = self._filtered[1], rendering.EIGHT_BITS
        density = painter.device().devicePixelRatioF()
        size = (round(target.width() * density), round(target.height() * density))
        placed = transform * QTransform.fromTranslate(-target.x(), -target.y()) * QTransform.fromScale(density, density)
        if not self._pyramid or self._pyramid[0] is not film:
            self._pyramid = film, rendering.Pyramid(film.pixels)
        if not self._sample or self._sample[0] != (film, placed, size):
            self._sample = (film, placed, size), self._pyramid[1].sampled(_matrix(placed), size)
        greys = rendering.greys(film, self._sample[1], curve, viewing.is_inverted)
        painter.drawImage(target, QImage(greys.data, *size, size[0], QImage.Format.Format_Grayscale8))

        if (heatmap := viewing.heatmap) and layers.heatmap and not layers.is_blind:
            if not self._heat or self._heat[0] != (heatmap, placed, size):
                box, (cells_down, cells_across) = heatmap.box, heatmap.levels.shape
                to_film = QTransform(
                    box.width * columns / cells_across,
                    0,
                    0,
                    box.height * rows / cells_down,
                    box.left * columns,
                    box.top * rows,
                )
                # A ring of zeros lets the map fade out at its edge.
                levels = rendering.sampled(
                    np.pad(heatmap.levels, 1), _matrix(QTransform.fromTranslate(-1, -1) * to_film * placed), size
                )
                self._heat = (heatmap, placed, size), _coloured(levels, _HEAT)
            painter.drawImage(target, self._heat[1])
        if viewing.lesions is not None and layers.heatmap and not layers.is_blind:
            labels = rendering.sampled(viewing.plane_of(viewing.lesions, axis), _matrix(placed), size, smooth=False)
            _paint_labels(painter, target, labels, SCAN_LESION_COLOURS, filled=True)
        if viewing.mask is not None and (layers.mask or layers.mask_filled):
            labels = rendering.sampled(viewing.plane_of(viewing.mask, axis), _matrix(placed), size, smooth=False)
            _paint_labels(painter, target, labels, LUNG_COLOURS, layers.mask_filled)


def draw_captions(
    painter: QPainter,
    viewing: Viewing,
    axis: int,
    transform: QTransform,
    layers: Layers,
    caption: str,
    zoom: float,
    pointer: QPointF | None,
) -> None:
    film, area = viewing.film(axis), painter.window().adjusted(6, 4, -6, -4)
    if layers.crosshair and viewing.is_volume:
        centre = transform.map(QPointF(*viewing.in_plane(axis, viewing.cursor)))
        painter.setPen(QColor(ACCENT).darker(120))
        for arm in (QPointF(1, 0), QPointF(-1, 0), QPointF(0, 1), QPointF(0, -1)):
            painter.drawLine(QLineF(centre + arm * 10, centre + arm * 10_000))
    if not layers.text:
        return
    curve = viewing.curve
    digits = ".3g" if curve.width < 10 else ".0f"
    look = [tr("W {width}  L {level}", width=f"{curve.width:{digits}}", level=f"{curve.level:{digits}}")]
    if viewing.is_inverted:
        look.append(tr("Inverted"))
    if viewing.filter != "none":
        look.append(tr(rendering.FILTERS[viewing.filter]))
    if zoom != 1:
        look.append(tr("Zoom {zoom:.1f}×", zoom=zoom))
    if transform.determinant() < 0:
        look.append(tr("Mirrored"))
    place = []
    if viewing.shape[axis] > 1:
        plane = tr(PLANE_NAMES[axis]) if viewing.is_volume else tr("Image")
        place += [plane, f"{viewing.cursor[axis] + 1}/{viewing.shape[axis]}"]
    if viewing.slab != "none":
        place.append(tr("{slab} {slab_mm:g} mm", slab=tr(SLABS[viewing.slab]), slab_mm=viewing.slab_mm))
    texts = {
        _Align.AlignLeft | _Align.AlignTop: "\n".join(
            painter.fontMetrics().elidedText(line, Qt.TextElideMode.ElideRight, area.width() // 2 - 12)
            for line in caption.splitlines()
        ),
        _Align.AlignRight | _Align.AlignTop: "\n".join(place),
        _Align.AlignLeft | _Align.AlignBottom: "\n".join(reversed(look)),
        _Align.AlignRight | _Align.AlignBottom: ""
        if pointer is None
        else value_under(film, transform.inverted()[0].map(pointer)),
    }
    if film.directions:
        right, down = edge_letters(film.directions, transform)
        texts |= {
            _Align.AlignRight | _Align.AlignVCenter: right,
            _Align.AlignLeft | _Align.AlignVCenter: _OPPOSITES[right],
        }
        texts |= {
            _Align.AlignHCenter | _Align.AlignBottom: down,
            _Align.AlignHCenter | _Align.AlignTop: _OPPOSITES[down],
        }
    for alignment, text in texts.items():
        draw_text(painter, area, alignment, text, _CORNER_TEXT)


def edge_letters(directions: tuple[str, str], transform: QTransform) -> tuple[str, str]:
    """The patient's directions towards the screen's right and bottom edges."""
    along_x, along_y = directions

    def towards(from_x: float, from_y: float) -> str:
        letter, sign = (along_x, from_x) if abs(from_x) > abs(from_y) else (along_y, from_y)
        return letter if sign > 0 else _OPPOSITES[letter]

    return towards(transform.m11(), transform.m21()), towards(transform.m12(), transform.m22())


def value_under(film: Film, point: QPointF) -> str:
    rows, columns = film.pixels.shape
    if not (0 <= point.x() < columns and 0 <= point.y() < rows):
        return ""
    pixel = film.pixels[int(point.y()), int(point.x())][None]
    if film.is_padding(pixel)[0]:
        return tr("Outside the exposure")
    return tr("{pixel:.0f} HU").format(pixel=film.values(pixel)[0]) if film.is_hu else f"{film.values(pixel)[0]:.6g}"


def draw_text(painter: QPainter, area: QRect, alignment: Qt.AlignmentFlag, text: str, colour: str) -> None:
    """On a dark patch, so that it shows over bone as well as over air."""
    if text:
        painter.fillRect(painter.boundingRect(area, alignment, text).adjusted(-3, 0, 3, 0), QColor(0, 0, 0, 140))
        painter.setPen(QColor(colour))
        painter.drawText(area, alignment, text)


def _paint_labels(painter: QPainter, target: QRect, labels: np.ndarray, names: tuple[str, str], filled: bool) -> None:
    """Outlines the labels 1 and 2. Each has two entries in the colour table: its inside, then its edge."""
    is_edge = cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) > 0
    colours = [0]
    for name in names:
        colour = QColor(name)
        colours += [
            QColor(colour.red(), colour.green(), colour.blue(), _FILL_ALPHA if filled else 0).rgba(),
            colour.rgba(),
        ]
    painter.drawImage(target, _coloured(labels * 2 - ((labels > 0) & ~is_edge).view(np.uint8), colours))


def _coloured(levels: np.ndarray, colours: list[int]) -> QImage:
    rows, columns = levels.shape
    image = QImage(levels.data, columns, rows, columns, QImage.Format.Format_Indexed8)
    image.setColorTable(colours)
    return image.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)


def _matrix(transform: QTransform) -> np.ndarray:
    return np.array(
        [[transform.m11(), transform.m21(), transform.dx()], [transform.m12(), transform.m22(), transform.dy()]]
    )
