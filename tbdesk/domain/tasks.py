"""What can be labelled and learned. All that differs from task to task is a field of its record here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from tbdesk.domain.errors import UserError
from tbdesk.domain.facts import Facts
from tbdesk.domain.language import Message, to_translate

NORMAL = "normal"


class Input(Enum):
    """What a task's models read."""

    FILM = auto()
    """A frontal chest film, set upright and with its lungs found."""
    SCAN = auto()
    """A chest CT with its lung mask."""
    PICTURE = auto()
    """Any image at all."""


def laboratory_truth(facts: Facts) -> str:
    """Returns the `tb` task's label as the laboratory gives it, or nothing if it gives none."""
    if facts.is_confirmed:
        return "tb"
    return NORMAL if facts.has_result("negative") and not facts.has_result("trace") else ""


def _resistance_truth(facts: Facts) -> str:
    return {"resistant": "mdr", "sensitive": "ds"}.get(facts.resistance, "")


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    """As commands take it, and as bundles and annotation fields store it."""
    title: str
    input: Input
    labels: Mapping[str, str] = field(default_factory=dict)
    """Each label's code and title. A task with none learns masks."""
    side_labels: tuple[str, ...] = ()
    """Labels that count as no class in any figure, and train only through their boxes."""
    spellings: Mapping[str, str] = field(default_factory=dict)
    """Other words that a sheet may use for a label, in lower case and without spaces."""
    default_model: str = ""
    test_truth: Callable[[Facts], str] | None = None
    """Gives the label that a laboratory test implies."""
    truth_column: str = ""
    """A sheet's column that can stand in for `label`."""
    is_triage: bool = False
    """Its model decides a film's outcome, so it is calibrated, and lesions and notes belong with its labels."""
    uses_history: bool = False
    """Its models are also told of previous TB, and their answer scales the clinic's own rate."""
    recall: float | None = None
    """A new model's threshold keeps this share of its held-out cases."""

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels that a model tells apart. Of two, the second is the positive one."""
        return tuple(label for label in self.labels if label not in self.side_labels)

    @property
    def is_binary(self) -> bool:
        return len(self.classes) == 2

    @property
    def learns_masks(self) -> bool:
        return not self.labels

    @property
    def reads_scans(self) -> bool:
        """No model ships for such a task, and a clinic's own must pass a validation before it is activated."""
        return self.input is Input.SCAN

    @property
    def classifies_films(self) -> bool:
        """Its models give a chest film one score, and its sheets may bring lesion boxes."""
        return self.input is Input.FILM and not self.learns_masks

    @property
    def uses_masks(self) -> bool:
        """A sheet's `mask` column is part of what its models learn from."""
        return self.learns_masks or self.reads_scans

    @property
    def is_cross_validated(self) -> bool:
        """Its model is the calibrated mean of one member for each fold, since its studies are few."""
        return self.input is not Input.FILM


def _numbered(labels: Mapping[str, str], first: int) -> dict[str, str]:
    """ImageCLEF's sheets give labels as numbers."""
    return {f"{prefix}{number}": label for number, label in enumerate(labels, first) for prefix in ("", "type")}


_RESISTANCES = {"ds": to_translate("Drug-sensitive"), "mdr": to_translate("MDR")}
_TYPES = {
    "infiltrative": to_translate("Infiltrative"),
    "focal": to_translate("Focal"),
    "tuberculoma": to_translate("Tuberculoma"),
    "miliary": to_translate("Miliary"),
    "fibro-cavernous": to_translate("Fibro-cavernous"),
}

TB = Task(
    "tb",
    to_translate("TB or normal"),
    Input.FILM,
    {
        NORMAL: to_translate("Normal"),
        "tb": to_translate("TB"),
        "healed_tb": to_translate("Healed TB"),
        "opacity": to_translate("Opacity"),
        "other_abnormal": to_translate("Other abnormality"),
        "unsure": to_translate("Unsure"),
    },
    side_labels=("healed_tb", "opacity", "other_abnormal", "unsure"),
    spellings={"tuberculosis": "tb"},
    default_model="tb-default",
    test_truth=laboratory_truth,
    is_triage=True,
)
MDR = Task(
    "mdr",
    to_translate("Drug resistance"),
    Input.SCAN,
    _RESISTANCES,
    spellings=_numbered(_RESISTANCES, 0),
    test_truth=_resistance_truth,
    truth_column="resistance",
    uses_history=True,
)
TB_TYPE = Task("tb-type", to_translate("TB type"), Input.SCAN, _TYPES, spellings=_numbered(_TYPES, 1))
PNEUMONIA = Task(
    "pneumonia",
    to_translate("Pneumonia"),
    Input.FILM,
    {NORMAL: to_translate("Normal"), "pneumonia": to_translate("Pneumonia")},
    default_model="pneumonia-default",
    recall=0.98,
)
MODALITY = Task(
    "modality",
    to_translate("Modality"),
    Input.PICTURE,
    {"xray": to_translate("X-ray"), "ct": to_translate("CT"), "mr": to_translate("MR")},
    default_model="modality-default",
)
LUNGS = Task("lungs", to_translate("Lung masks"), Input.FILM, default_model="lungs")

TASKS = {task.name: task for task in (TB, MDR, TB_TYPE, PNEUMONIA, MODALITY, LUNGS)}
LABELLED_TASKS = {name: task for name, task in TASKS.items() if task.labels}


def task_named(name: str) -> Task:
    if name not in TASKS:
        raise UserError(Message("There is no task {name}. There are: {names}", name=name, names=", ".join(TASKS)))
    return TASKS[name]
