"""How fast an annotator is labelling."""

import time
from collections import deque

_BREAK_S = 120
_REMEMBERED = 50
_FEWEST = 3


class Pace:
    """Goes by the latest labels, and leaves breaks out."""

    def __init__(self) -> None:
        self._steps: deque[tuple[int, float]] = deque(maxlen=_REMEMBERED)
        self._last: float | None = None

    def note(self, count: int, now: float | None = None) -> None:
        """Notes that `count` studies have just had their first label."""
        now = time.monotonic() if now is None else now
        if self._last is not None and now - self._last <= _BREAK_S:
            self._steps.append((count, now - self._last))
        self._last = now

    @property
    def per_hour(self) -> float | None:
        """Is None until there is enough to go by."""
        count, seconds = sum(step[0] for step in self._steps), sum(step[1] for step in self._steps)
        return 3600 * count / seconds if len(self._steps) >= _FEWEST and count and seconds else None
