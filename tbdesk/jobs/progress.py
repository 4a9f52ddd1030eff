"""How long work says where it is, and learns that it should stop."""

import sys
from collections.abc import Callable
from typing import NamedTuple

from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message, tr


class Progress(NamedTuple):
    stage: str = ""
    done: int = 0
    total: int = 0
    loss: float | None = None
    auc: float | None = None
    """On held-out films. It is shown, and chooses nothing."""
    note: str = ""


class Stopped(UserError):
    pass


class Reporter:
    def __init__(
        self, send: Callable[[Progress], None] = lambda progress: None, is_stopping: Callable[[], bool] = lambda: False
    ) -> None:
        self._send = send
        self.is_stopping = is_stopping
        self.notes: list[str] = []

    def step(
        self, stage: str, done: int = 0, total: int = 0, loss: float | None = None, auc: float | None = None
    ) -> None:
        self._send(Progress(stage, done, total, loss, auc))
        if self.is_stopping():
            raise Stopped(Message("Stopped"))

    def note(self, text: str) -> None:
        """Something that the result's reader should know."""
        if text not in self.notes:
            self.notes.append(text)
            self._send(Progress(note=text))


class ProgressBars:
    """Shows progress on standard error, a bar to each stage."""

    def __init__(self) -> None:
        from tqdm import tqdm

        self._bar = tqdm(disable=True)
        self._stage = ""

    def __call__(self, progress: Progress) -> None:
        from tqdm import tqdm

        if progress.note:
            return
        if progress.stage != self._stage:
            self.close()
            interval = 0.1 if sys.stderr.isatty() else 10
            self._bar = tqdm(
                desc=tr(progress.stage), total=progress.total or None, initial=progress.done, mininterval=interval
            )
            self._stage = progress.stage
        if progress.loss is not None:
            self._bar.set_postfix(loss=f"{progress.loss:.3f}", refresh=False)
        self._bar.update(progress.done - self._bar.n)

    def close(self) -> None:
        self._bar.close()
