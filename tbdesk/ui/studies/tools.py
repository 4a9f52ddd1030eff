"""The viewer's tools: their actions, and the toolbar that offers them."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QPointF
from PySide6.QtGui import QAction, QTransform
from PySide6.QtWidgets import QFrame, QMenu, QSizePolicy, QSpacerItem, QToolButton, QWidget, QWidgetAction

from tbdesk.desk.worklist.viewing import SLABS
from tbdesk.domain.language import tr
from tbdesk.domain.triage import Outcome
from tbdesk.imaging.rendering import FILTERS
from tbdesk.screening.calls import is_volume
from tbdesk.ui import icons, widgets
from tbdesk.ui.actions import Action, ActionSet, Menu
from tbdesk.ui.session import Session
from tbdesk.ui.studies.case import CasePanel
from tbdesk.ui.studies.contrast import ContrastPanel
from tbdesk.ui.viewer.viewer import LAYOUTS

T = TypeVar("T")
_PRESET_KEYS = "123456789"
_FAR = 10**9
_BAR_PX = 36
_NUDGE_PX = 24
_ARROWS = {"Left": (-1, 0), "Right": (1, 0), "Up": (0, -1), "Down": (0, 1)}


class Tools:
    def __init__(self, session: Session, case: CasePanel) -> None:
        self._session, self._case = session, case
        self.contrast = ContrastPanel(case)
        self.buttons: dict[str, QToolButton] = {}

    def tool_action(self, tool: str, title: str, key: str, icon: str) -> Action:
        """Returns the action that gives a tool to the left mouse button, or takes it away again."""
        drawing = self._case.drawing
        return Action(
            tool,
            title,
            lambda: self.hold("window" if tool == drawing.tool else tool),
            key,
            icon,
            is_checked=lambda: drawing.tool == tool,
        )

    def hold(self, tool: str) -> None:
        case = self._case
        case.drawing.hold(tool)
        case.pan_with_left_button(tool == "pan")
        if tool in ("brush", "eraser"):
            case.layers.mask = True
        case.setFocus()
        case.refresh()
        self._session.content_changed.emit()

    def add_to(self, actions: ActionSet) -> None:
        case, session = self._case, self._session

        def is_sighted() -> bool:
            return not session.query.is_blind

        actions.add(
            Menu.VIEW,
            self.tool_action("window", tr("Drag to change brightness and contrast"), "W", "cursor-default-outline"),
            self.tool_action("pan", tr("Drag to move the picture"), "Y", "hand-back-right-outline"),
            self.tool_action("ruler", tr("Ruler"), "L", "ruler"),
        )
        actions.add(
            Menu.VIEW,
            Action("zoom_in", tr("Zoom in"), partial(self._zoom, 1.25), "+; =", "magnify-plus-outline", repeats=True),
            Action("zoom_out", tr("Zoom out"), partial(self._zoom, 0.8), "-", "magnify-minus-outline", repeats=True),
            Action("invert", tr("Invert"), self._invert, "I", "invert-colors", is_checked=self._is_inverted),
            Action("filter", tr("Next filter"), self._next_filter, "Q"),
            Action("rotate", tr("Rotate"), partial(self._turn, QTransform().rotate(90)), "Shift+R", "rotate-right"),
            Action(
                "flip_across",
                tr("Flip left and right"),
                partial(self._turn, QTransform.fromScale(-1, 1)),
                "Shift+H",
                "flip-horizontal",
            ),
            Action(
                "flip_down",
                tr("Flip up and down"),
                partial(self._turn, QTransform.fromScale(1, -1)),
                "Shift+V",
                "flip-vertical",
            ),
            Action("reset", tr("Reset the picture"), self._reset, "Space", "fit-to-screen-outline"),
        )
        actions.add(
            Menu.VIEW,
            self._layer("findings", "findings", tr("Outlines of findings"), "Z", "selection-ellipse", is_sighted),
            self._layer("heatmap", "heatmap", tr("Colour map"), "O", "fire", is_sighted),
            self._layer("heart", "heart", tr("Heart ratio"), "Shift+Z", "heart-outline", is_sighted),
            self._layer("mask", "mask", tr("Outline of the lungs"), "M", "lungs"),
            self._layer("fill", "mask_filled", tr("Fill the lungs"), "N", "format-color-fill"),
            self._layer("text", "text", tr("Corner text"), "U", "format-text"),
            Action(
                "compare",
                tr("Compare with the earlier study"),
                lambda: case.compare(not case.is_comparing),
                "K",
                "compare",
                is_checked=lambda: case.is_comparing,
            ),
            Action("compare_next", tr("Compare with the person's next study"), self._compare_next, "Shift+K"),
        )
        actions.add(
            Menu.VIEW,
            Action(
                "planes", tr("Next plane, or all three"), self._next_plane, "V", "axis-arrow", is_enabled=self._is_scan
            ),
            Action(
                "slab",
                tr("Next slab: MIP, MinIP, none"),
                self._next_slab,
                "J",
                "layers-triple-outline",
                is_enabled=self._is_scan,
            ),
        )
        actions.add(
            Menu.GO,
            Action("up", tr("Slice up, or previous study"), partial(self._step, 1), "Up", repeats=True),
            Action("down", tr("Slice down, or next study"), partial(self._step, -1), "Down", repeats=True),
            Action("first", tr("Top slice, or first study"), partial(self._step, _FAR), "Home"),
            Action("last", tr("Bottom slice, or last study"), partial(self._step, -_FAR), "End"),
        )
        self._add_families(actions)

    def _add_families(self, actions: ActionSet) -> None:
        presets = (
            Action(f"preset{key}", key, partial(self.contrast.pick_preset, int(key) - 1), key) for key in _PRESET_KEYS
        )
        actions.add_family(Menu.VIEW, "1 … 9", tr("Presets of brightness and contrast"), *presets)
        for modifier, title, move in (
            ("Ctrl", tr("Change brightness and contrast"), self._drag_window),
            ("Alt", tr("Move the picture"), self._pan),
        ):
            arrows = (
                Action(
                    f"{modifier}+{key}",
                    title,
                    partial(move, QPointF(*way) * _NUDGE_PX),
                    f"{modifier}+{key}",
                    repeats=True,
                )
                for key, way in _ARROWS.items()
            )
            actions.add_family(Menu.VIEW, f"{modifier}+← ↑ ↓ →", title, *arrows)

    def toolbar(self, actions: ActionSet) -> QWidget:
        def button(name: str) -> QToolButton:
            self.buttons[name] = widgets.icon_button(actions[name])
            return self.buttons[name]

        contrast = QWidgetAction(self._case)
        contrast.setDefaultWidget(self.contrast)
        groups = [
            [button("window"), button("pan"), button("ruler")],
            [button("zoom_in"), button("zoom_out"), button("reset")],
            [
                self._menu("contrast", tr("Presets, contrast and filters"), "contrast-circle", [contrast]),
                button("invert"),
                self._menu(
                    "turn",
                    tr("Rotate or flip"),
                    "rotate-right",
                    [actions[name] for name in ("rotate", "flip_across", "flip_down")],
                ),
            ],
            [
                button("findings"),
                button("heatmap"),
                self._menu(
                    "layers",
                    tr("More overlays"),
                    "layers-outline",
                    [actions[name] for name in ("heart", "mask", "fill", "text")],
                ),
            ],
            [button("planes"), button("slab"), button("compare")],
        ]
        layout = widgets.column(margin=3, spacing=1)
        for group in groups:
            for part in group:
                layout.addWidget(part)
            layout.addSpacerItem(QSpacerItem(0, 8, vData=QSizePolicy.Policy.Maximum))
        layout.addStretch(1)
        layout.addWidget(button("full_screen"))
        for part in self.buttons.values():  # On a low display the buttons close up.
            part.setMinimumHeight(icons.SIZE_PX + 4)
            part.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        bar = QFrame()
        bar.setProperty("role", "bar")
        bar.setLayout(layout)
        bar.setFixedWidth(_BAR_PX)
        return bar

    def _menu(self, name: str, title: str, icon: str, entries: list[QAction]) -> QToolButton:
        menu = QMenu(self._case)
        menu.addActions(entries)
        self.buttons[name] = widgets.menu_button(title, icon, menu)
        return self.buttons[name]

    def _layer(
        self, name: str, layer: str, title: str, key: str, icon: str, is_enabled: Callable[[], bool] | None = None
    ) -> Action:
        layers = self._case.layers

        def toggle() -> None:
            setattr(layers, layer, not getattr(layers, layer))
            self._case.refresh()

        return Action(name, title, toggle, key, icon, is_enabled=is_enabled, is_checked=lambda: getattr(layers, layer))

    def _is_scan(self) -> bool:
        return bool((viewing := self._case.active.viewing) and viewing.is_volume)

    def _is_inverted(self) -> bool:
        return bool((viewing := self._case.active.viewing) and viewing.is_inverted)

    def _zoom(self, factor: float) -> None:
        self._case.active.active.zoom_by(factor)

    def _pan(self, moved: QPointF) -> None:
        self._case.active.active.pan_by(-moved)

    def _drag_window(self, moved: QPointF) -> None:
        self._case.active.active.move_window(moved)

    def _compare_next(self) -> None:
        case = self._case
        others = [*case.context.earlier, *case.context.same_visit]
        case.compare(True, _after(case.beside, others) if case.beside in others else None)

    def _turn(self, by: QTransform) -> None:
        self._case.active.active.turn(by)

    def _invert(self) -> None:
        if viewing := self._case.active.viewing:
            viewing.is_inverted = not viewing.is_inverted
            self._case.refresh()

    def _next_filter(self) -> None:
        if viewing := self._case.active.viewing:
            viewing.filter = _after(viewing.filter, FILTERS)
            self._case.refresh()

    def _next_slab(self) -> None:
        if viewing := self._case.active.viewing:
            viewing.slab = _after(viewing.slab, SLABS)
            self._case.refresh()

    def _next_plane(self) -> None:
        self._case.active.show_planes(_after(self._case.active.planes, LAYOUTS))

    def _reset(self) -> None:
        self._case.drawing.rulers.clear()
        self._case.active.reset()

    def _step(self, up: int) -> None:
        row, viewer = self._session.current, self._case.active
        if viewer.viewing:
            has_slices = viewer.viewing.shape[0] > 1
        else:  # While a scan is still opening, an arrow must not run on to the next patient.
            has_slices = bool(row and is_volume(row.source) and row.outcome is not Outcome.NOT_SCREENED)
        if has_slices:
            viewer.active.step(up)
        else:
            self._session.step(-up)


def _after(value: T, choices: Iterable[T]) -> T:
    listed = list(choices)
    return listed[(listed.index(value) + 1) % len(listed)]
