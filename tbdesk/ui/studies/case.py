"""The current study under its banner, and beside it the patient's earlier one."""

import asyncio
import os

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QWidget

from tbdesk.desk.worklist.lists import display_name
from tbdesk.desk.worklist.loading import Loader
from tbdesk.desk.worklist.records import Row
from tbdesk.desk.worklist.viewing import Viewing
from tbdesk.domain.annotations import LESIONS, MASK, pack, slice_mask_field, unpack_lesions
from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.language import tr
from tbdesk.imaging.film import Film
from tbdesk.imaging.masks import pack_mask
from tbdesk.imaging.reading import Image
from tbdesk.ui import widgets
from tbdesk.ui.session import Session
from tbdesk.ui.theme import OUTCOME_COLOURS
from tbdesk.ui.viewer.drawing import Drawing
from tbdesk.ui.viewer.painting import Layers
from tbdesk.ui.viewer.viewer import Viewer
from tbdesk.ui.wording import outcome_text, patient_line

_READ_AHEAD = 3


class CasePanel(QWidget):
    viewing_changed = Signal()
    comparing_changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.loader = Loader(session.desk)
        self.layers = Layers()
        self.viewer, self.earlier = Viewer(self.layers), Viewer(self.layers)
        self.active = self.viewer
        self.drawing = Drawing(self.viewer)
        self.is_comparing = False
        self._loading: asyncio.Task[None] | None = None
        self._masking: asyncio.Task[None] | None = None
        self._overlays_of: object = None
        self.name, self.details, self.outcome = (
            widgets.clipped_label("strong"),
            widgets.clipped_label("quiet"),
            widgets.label(role="strong", wrap=False),
        )
        title = widgets.row(self.name, self.outcome)
        title.setStretch(0, 1)
        self._viewers = widgets.row(self.viewer, self.earlier, spacing=0)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        layout = widgets.column(widgets.column(title, self.details, margin=4, spacing=0), self._viewers, spacing=0)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.earlier.hide()
        for viewer in (self.viewer, self.earlier):
            viewer.touched.connect(lambda viewer=viewer: self._activate(viewer))
            viewer.changed.connect(self.viewing_changed)
        self.drawing.refused.connect(session.said)
        self.drawing.mask_drawn.connect(self._save_mask)
        self.drawing.lesions_drawn.connect(lambda lesions: session.set_field(LESIONS, pack(lesions)))
        session.leaving.connect(self.drawing.finish_stroke)
        session.current_changed.connect(self._show_current)
        session.content_changed.connect(self._show_content)
        session.rows_changed.connect(self._explain_emptiness)
        self._show_current()

    def set_toolbar(self, toolbar: QWidget) -> None:
        self._viewers.insertWidget(0, toolbar)

    def pan_with_left_button(self, pans: bool) -> None:
        for canvas in (*self.viewer.canvases, *self.earlier.canvases):
            canvas.left_button_pans = pans
            if pans:
                canvas.setCursor(Qt.CursorShape.OpenHandCursor)
            elif not canvas.has_tool:
                canvas.unsetCursor()

    def compare(self, is_comparing: bool) -> None:
        self.is_comparing = is_comparing
        self.earlier.setVisible(is_comparing)
        self._activate(self.viewer)
        self._start_loading()
        self.comparing_changed.emit()

    def go_to(self, place: tuple[int, int, int]) -> None:
        """Shows a voxel of the current scan, under the crosshair."""
        if (viewing := self.viewer.viewing) and viewing.is_volume:
            for axis, index in enumerate(place):
                viewing.go_to(axis, index)
            self.layers.crosshair = True
            self.refresh()

    def refresh(self) -> None:
        self.viewer.refresh()
        self.earlier.refresh()

    def _activate(self, viewer: Viewer) -> None:
        self.active = viewer
        self.viewing_changed.emit()

    def _show_current(self) -> None:
        """The last patient's pixels go in the same breath as the banner changes."""
        row = self._session.current
        if self._masking:
            self._masking.cancel()
        self.drawing.clear()
        self.active, self._overlays_of = self.viewer, None
        if row and (film := self.loader.ready(row)):
            self._show_image(row, film)
        else:
            self.viewer.show_study(None, message=tr("Opening…"))
            self._explain_emptiness()
            self._show_content()
        self._start_loading()

    def _start_loading(self) -> None:
        if self._loading:
            self._loading.cancel()
        row = self._session.current
        self.earlier.show_study(None, message=tr("Opening…") if row else "")
        self._loading = self._session.spawn(self._load(row)) if row else None

    async def _load(self, row: Row) -> None:
        session = self._session
        if self.viewer.viewing is None:
            try:
                self._show_image(row, await self.loader.load(row))
            except UnusableImage as error:
                self.viewer.show_study(None, message=tr("This study cannot be shown.\n{error}").format(error=error))
        if self.is_comparing:
            await self._load_earlier(row)
        ahead = session.rows[session.position + 1 : session.position + 1 + _READ_AHEAD]
        await self.loader.read_ahead([*filter(None, [session.worklist.next_to_do()]), *ahead])

    async def _load_earlier(self, row: Row) -> None:
        earlier = self._session.desk.records.earlier(row.study) if row.study else None
        if earlier is None:
            self.earlier.show_study(None, message=tr("There is no earlier study of this patient."))
            return
        try:
            viewing = Viewing(await self.loader.load(earlier.row))
        except UnusableImage as error:
            self.earlier.show_study(
                None,
                message=tr("The study of {date} cannot be shown.\n{error}").format(
                    date=earlier.header.date, error=error
                ),
            )
            return
        self.earlier.show_study(viewing, f"EARLIER\n{earlier.header.date}")
        viewing.mask, viewing.heatmap = await self._session.desk.run(self.loader.overlays, earlier, viewing.image)
        self.earlier.refresh()

    def _show_image(self, row: Row, image: Image) -> None:
        self.viewer.show_study(Viewing(image), "\n".join(filter(None, (display_name(row), row.header.date))))
        self._show_content()

    def _explain_emptiness(self) -> None:
        session = self._session
        if session.current is None:
            if session.rows:
                message = tr("Choose a study in the list, or press Page Down.")
            elif session.is_listing:
                message = tr("Looking for images…")
            else:
                message = (
                    tr("Nothing in this list fits.")
                    if session.counts.total()
                    else tr("No studies here. File > Open folder opens another.")
                )
            self.viewer.show_study(None, message=message)

    def _show_content(self) -> None:
        row, is_blind = self._session.current, self._session.query.is_blind
        self.layers.is_blind = is_blind
        self.name.setText(display_name(row) if row else "")
        self.details.setText(
            patient_line(row) + (f" · {os.path.basename(row.source.path)}" if row.header.name else "") if row else ""
        )
        self.outcome.setText(outcome_text(row.outcome) if row and not is_blind else "")
        self.outcome.setStyleSheet(f"color: {OUTCOME_COLOURS[row.outcome if row else None]};")
        if not self.drawing.is_busy:
            self.drawing.lesions = unpack_lesions(row.field(LESIONS)) if row else []
            if row and (viewing := self.viewer.viewing):
                self._show_overlays(row, viewing)
        self.refresh()

    def _show_overlays(self, row: Row, viewing: Viewing) -> None:
        state = self._overlay_state(row, viewing)
        if state == self._overlays_of:
            return
        self._overlays_of = state
        if isinstance(viewing.image, Film):
            viewing.mask, viewing.heatmap = self.loader.overlays(row.study, viewing.image)
            if viewing.mask is None and row.outcome is not None:
                viewing.mask = np.zeros(viewing.shape, np.uint8)  # For lungs that the model did not find.
        elif viewing.is_volume:
            if self._masking:
                self._masking.cancel()
            viewing.mask = None
            self._masking = self._session.spawn(self._mask_scan(row, viewing))

    @staticmethod
    def _overlay_state(row: Row, viewing: Viewing) -> object:
        study = row.study
        return study.masks_key if study else "", study.summary if study and not viewing.is_volume else None

    async def _mask_scan(self, row: Row, viewing: Viewing) -> None:
        viewing.mask, _ = await self._session.desk.run(self.loader.overlays, row.study, viewing.image)
        if viewing.mask is None:  # Not a chest, so the lung window is no use.
            viewing.chosen_curve = viewing.chosen_curve or next(iter(viewing.film(0).curves), None)
        self.refresh()

    def _save_mask(self, index: int) -> None:
        session, row, viewing = self._session, self._session.current, self.viewer.viewing
        if row is None or viewing is None or viewing.mask is None:
            return
        with session.attempt():
            # The mask on screen is the one being saved, so it need not be loaded again, unless saving fails.
            self._overlays_of = None
            with QSignalBlocker(session):
                session.desk.editor.set_mask(
                    session.desk.study_of(row),
                    slice_mask_field(index) if viewing.is_volume else MASK,
                    pack_mask(viewing.mask[index]),
                )
            self._overlays_of = self._overlay_state(row, viewing)
