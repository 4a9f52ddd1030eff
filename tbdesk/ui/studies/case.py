"""The current study under its banner, and beside it another of the same person."""

import asyncio

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QWidget

from tbdesk.desk.worklist.context import ACCEPTED, DISMISSED, Context, cavities_of, context_of
from tbdesk.desk.worklist.loading import Loader
from tbdesk.desk.worklist.records import Row, Study
from tbdesk.desk.worklist.thumbnails import Thumbnails
from tbdesk.desk.worklist.viewing import Viewing
from tbdesk.domain.annotations import LESIONS, MASK, pack, slice_mask_field, unpack_lesions
from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.findings import KINDS
from tbdesk.domain.language import tr
from tbdesk.domain.results import Screened
from tbdesk.imaging.film import Film
from tbdesk.imaging.masks import pack_mask
from tbdesk.imaging.reading import Image
from tbdesk.ui import widgets
from tbdesk.ui.session import Session
from tbdesk.ui.studies.banner import Banner
from tbdesk.ui.studies.strip import Strip
from tbdesk.ui.viewer.drawing import Drawing
from tbdesk.ui.viewer.painting import Layers
from tbdesk.ui.viewer.viewer import Viewer

_READ_AHEAD = 3
_LARGE_HEART = "large_heart"


class CasePanel(QWidget):
    viewing_changed = Signal()
    comparing_changed = Signal()
    shown = Signal()
    """The banner and `context` are up to date."""

    def __init__(self, session: Session, thumbnails: Thumbnails) -> None:
        super().__init__()
        self._session = session
        self.loader = Loader(session.desk)
        self.layers = Layers()
        self.viewer, self.earlier = Viewer(self.layers), Viewer(self.layers)
        self.active = self.viewer
        self.drawing = Drawing(self.viewer)
        self.is_comparing = self.is_opening = False
        self.context = Context()
        self._chosen: Study | None = None
        self._loading: asyncio.Task[None] | None = None
        self._masking: asyncio.Task[None] | None = None
        self._overlays_of: object = None
        self.banner, self.strip = Banner(), Strip(thumbnails)
        self.banner.earlier_wanted.connect(lambda: self.compare(not self.is_comparing))
        self.strip.chosen.connect(lambda study: self.compare(study is not None, study))
        self._viewers = widgets.row(self.viewer, self.earlier, self.strip, spacing=0)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        layout = widgets.column(self.banner, self._viewers, spacing=0)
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

    @property
    def beside(self) -> Study | None:
        """The study next to the current one: the chosen one, or else the earlier visit's, or another of this visit."""
        if not self.is_comparing:
            return None
        return self._chosen or next(iter([*self.context.earlier, *self.context.same_visit]), None)

    def compare(self, is_comparing: bool, study: Study | None = None) -> None:
        if is_comparing and not (self.context.earlier or self.context.same_visit):
            self._session.said.emit(tr("There is no other study of this person."))
            is_comparing = False
        self.is_comparing, self._chosen = is_comparing, study
        self.strip.show_studies(self.context, self.beside, self.layers.is_blind)
        self.earlier.setVisible(is_comparing)
        self._activate(self.viewer)
        self._start_loading()
        self.comparing_changed.emit()

    def go_to(self, place: tuple[int, int, int]) -> None:
        """Brings each plane of the current scan to a voxel."""
        if (viewing := self.viewer.viewing) and viewing.is_volume:
            for axis, index in enumerate(place):
                viewing.go_to(axis, index)
            self.layers.findings = True
            self.refresh()

    def refresh(self) -> None:
        viewing, study = self.viewer.viewing, self._session.study
        # A scan's map of lesions is as large as the scan, so it is unpacked only when it is asked for.
        if self.layers.heatmap and study and viewing and viewing.is_volume and viewing.lesions is None:
            viewing.lesions = self.loader.scan_lesions(study)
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
        self.active, self._overlays_of, self._chosen, self.is_opening = self.viewer, None, None, row is not None
        if row and (film := self.loader.ready(row)):
            self._show_image(row, film)
        else:
            self.viewer.show_study(None, message=tr("Opening…"))
            self._explain_emptiness()
            self._show_content()
        if self.is_comparing and self.beside is None:
            self.compare(False)
        else:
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
                self.is_opening = False
                self.viewer.show_study(None, message=tr("This study cannot be shown.\n{error}", error=error))
        if other := self.beside:
            await self._load_beside(other)
        ahead = session.rows[session.position + 1 : session.position + 1 + _READ_AHEAD]
        await self.loader.read_ahead([*filter(None, [session.worklist.next_to_do()]), *ahead])

    async def _load_beside(self, other: Study) -> None:
        try:
            viewing = Viewing(await self.loader.load(other.row))
        except UnusableImage as error:
            self.earlier.show_study(None, message=tr("This study cannot be shown.\n{error}", error=error))
            return
        title = tr("EARLIER VISIT") if other in self.context.earlier else tr("SAME VISIT")
        self._show_marks(other, viewing)
        self.earlier.show_study(viewing, f"{title}\n{other.header.date}")
        viewing.mask, viewing.heatmap = await self._session.desk.run(self.loader.overlays, other, viewing.image)
        self.earlier.refresh()

    def _show_image(self, row: Row, image: Image) -> None:
        self.is_opening = False
        self.viewer.show_study(Viewing(image), row.header.date)
        self._show_content()

    def _explain_emptiness(self) -> None:
        session = self._session
        if session.current is None:
            if session.rows:
                message = tr("Choose a study in the list, or press Page Down.")
            elif session.is_listing:
                message = tr("Looking for images…")
            elif session.counts.total():
                message = tr("Nothing in this list fits the search or the filter.")
            else:
                message = tr("No studies here. File > Open a folder opens another.")
            self.viewer.show_study(None, message=message)

    def _show_content(self) -> None:
        row, is_blind = self._session.current, self._session.query.is_blind
        self.layers.is_blind = is_blind
        study = self._session.study
        self.context = context_of(self._session.desk, study)
        self.banner.show_study(row, self.context, is_blind)
        self.strip.show_studies(self.context, self.beside, self.layers.is_blind)
        if study and self.viewer.viewing:
            self._show_marks(study, self.viewer.viewing)
        if not self.drawing.is_busy:
            self.drawing.lesions = unpack_lesions(row.field(LESIONS)) if row else []
            if row and (viewing := self.viewer.viewing):
                self._show_overlays(row, viewing)
        self.refresh()
        self.shown.emit()

    def _show_marks(self, study: Study, viewing: Viewing) -> None:
        desk = self._session.desk
        if viewing.is_volume:
            judged = cavities_of(desk, study)
            viewing.cavities = [(cavity, verdict == ACCEPTED) for cavity, verdict in judged if verdict != DISMISSED]
        elif isinstance(result := desk.records.result(study), Screened):
            viewing.findings, viewing.heart = result.present(study.facts.age), result.heart
            verdict = result.finding(_LARGE_HEART) if KINDS[_LARGE_HEART].is_judged_at(study.facts.age) else None
            viewing.large_heart_from = verdict.threshold if verdict else None
        else:
            viewing.findings, viewing.heart = (), None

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
