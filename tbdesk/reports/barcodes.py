"""Code 128 barcodes, as pictures."""

import barcode
import numpy as np

_QUIET_MODULES = 10
_PIXELS_PER_MODULE = 8  # So that neither a PDF's compression nor a viewer's smoothing blurs a bar.


class _Code128(barcode.Code128):
    def _try_to_optimize(self, encoded: list[int]) -> list[int]:
        """python-barcode 0.16 takes a leading "99" for a change of code set here, and drops it from the number."""
        return encoded


def bars_of(text: str) -> np.ndarray | None:
    """Returns an RGB strip with the quiet zones, or None if the text is not printable ASCII."""
    if not (text and text.isascii() and text.isprintable()):
        return None
    modules = np.pad([module == "1" for module in _Code128(text).build()[0]], _QUIET_MODULES)
    line = np.where(modules, 0, 255).astype(np.uint8).repeat(_PIXELS_PER_MODULE)
    return np.tile(line[None, :, None], (_PIXELS_PER_MODULE, 1, 3))


def modules_in(bars: np.ndarray) -> int:
    """Returns the strip's width, counted in its narrowest bars."""
    return bars.shape[1] // _PIXELS_PER_MODULE
