"""Figures and reports as typed records. Their field names are those of the JSON that tbdesk writes."""

from typing import Any, NamedTuple

import msgspec

from tbdesk.domain.language import Message

Interval = tuple[float, float]
Curve = tuple[list[float], list[float]]
"""Holds the x values and the y values."""


class Confusion(msgspec.Struct):
    tp: int
    fn: int
    fp: int
    tn: int


class Figures(msgspec.Struct, kw_only=True):
    """Rates with their 95% intervals. What the studies cannot define is None.

    With two classes the rates are those of the second. With more, they are means over the classes.
    """

    n: int = 0
    labels: list[str] = []
    threshold: float | None = None
    confusion: Confusion | list[list[int]] = []
    """Has four cells at a threshold, and otherwise the true classes by the verdicts."""
    auc: float | None = None
    auc_ci: Interval | None = None
    accuracy: float | None = None
    accuracy_ci: Interval | None = None
    sensitivity: float | None = None
    sensitivity_ci: Interval | None = None
    specificity: float | None = None
    specificity_ci: Interval | None = None
    precision: float | None = None
    precision_ci: Interval | None = None
    f1: float | None = None
    f1_ci: Interval | None = None
    kappa: float | None = None
    kappa_ci: Interval | None = None

    def rate(self, name: str) -> tuple[float, float, float] | None:
        """Returns a rate by its name, followed by its bounds."""
        value = getattr(self, name)
        return None if value is None else (value, *getattr(self, f"{name}_ci"))

    def values(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)


class Evaluation(Figures, kw_only=True):
    """What `tbdesk evaluate` reports."""

    model: str
    model_hash: str
    groups: dict[str, Figures] = {}
    roc: Curve | None = None
    precision_recall: Curve | None = None
    reliability: Curve | None = None
    notes: list[Message] = []

    def as_json(self) -> bytes:
        """Its notes are in English, since programs read it."""
        return msgspec.json.format(msgspec.json.encode(self, enc_hook=lambda note: "".join([note])), indent=1)


class Comparison(NamedTuple):
    difference: float
    low: float
    high: float

    @property
    def verdict(self) -> str:
        if self.low > 0:
            return "better"
        return "worse" if self.high < 0 else "no better"


class HeldOut(Figures, kw_only=True):
    specificity_at_90: float | None = None
    dice: float | None = None
    """A segmenter has only this."""


class TrainingReport(msgspec.Struct, kw_only=True):
    """Is stored beside a trained model. No figure in it comes from a fit that learned from the same patient."""

    name: str = ""
    task: str = ""
    variant: str = ""
    """Tells it apart in a sweep."""
    notes: list[Message] = []
    gain: Comparison | None = None
    """Is over the active model, or for a model of a scan over what is known without the scan."""

    # A model of films, beside the one that was active.
    current: str = ""
    new: HeldOut | None = None
    old: HeldOut | None = None
    films: int = 0
    held_out: int = 0
    is_unchanged: bool = False
    cross_validated: Figures | None = None
    folds: int = 0

    # A cross-validated model.
    patients: int = 0
    combined: Figures | None = None
    figure: str = ""
    """Names the rate by which a model of a scan is validated."""
    alone: Figures | None = None
    without_scan: float | None = None
    trees: list[str] = []

    @property
    def merit(self) -> float:
        """Orders the runs of a sweep."""
        if self.combined:
            return getattr(self.combined, self.figure or "kappa") or 0
        return (self.new.specificity_at_90 or self.new.dice or 0) if self.new else 0

    def packed(self) -> bytes:
        return msgspec.json.encode(self, enc_hook=Message.to_builtins)

    @classmethod
    def unpacked(cls, data: bytes) -> "TrainingReport":
        return msgspec.json.decode(data, type=cls, dec_hook=lambda _, stored: Message.from_builtins(stored))
