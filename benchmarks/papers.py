"""The papers' recipes through `tbdesk train`, as one table: `python -m benchmarks.papers`. About 15 minutes."""

import re
import tempfile
from pathlib import Path

import msgspec

from benchmarks.common import data_folder, tbdesk
from tbdesk.evaluation.descriptions import with_interval
from tbdesk.evaluation.records import Figures, TrainingReport
from tbdesk.sheets.tables import write_sheet
from tools.public_sets import PublicFilm, public_set

# Each row's title, published figure, recipe and settings. The settings shorten the runs to fit two cores.
TB_ROWS = (
    ("SVM on pixels, RBF", "67.9%", "svm-pixels", ""),
    ("ResNet50, fully tuned", "84.0%", "resnet50", "epochs=4 backbone_rate=0.0003"),
    ("Vote of ResNet50, InceptionV3 and VGG", "86.4%", "thesis-ensemble", "frozen=yes"),
)
PNEUMONIA_ROWS = (
    ("Baseline CNN", "", "baseline", "epochs=6"),
    ("Separable network", "recall 0.99, precision 0.73", "separable", "epochs=3 input_px=128"),
)


def labels_sheet(path: Path, examples: list[PublicFilm]) -> Path:
    def patient(example: PublicFilm) -> str:
        child = re.match(r"person\d+_[a-z]+|.*IM-\d+", example.path.name)
        return child[0] if child else example.path.stem

    write_sheet(
        path,
        ("path", "label", "patient_id"),
        [(str(example.path), example.label, patient(example)) for example in examples],
    )
    return path


def train(home: Path, task: str, recipe: str, settings: str, sheet: Path) -> TrainingReport:
    options = [word for setting in settings.split() for word in ("--set", setting)]
    tbdesk(home, "train", "--task", task, "--name", recipe, "--recipe", recipe, "--labels", sheet, *options)
    return TrainingReport.unpacked((home / "models" / recipe / "report.json").read_bytes())


def main() -> None:
    data = data_folder()
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        print(
            "| Recipe | Run as | Published | Films | Accuracy | Sensitivity (recall) | Precision | F1 |\n|" + "---|" * 8
        )

        def show(title: str, settings: str, published: str, figures: Figures) -> None:
            cells = [with_interval(figures, rate) for rate in ("accuracy", "sensitivity", "precision", "f1")]
            print("|", " | ".join([title, settings, published, str(figures.n), *cells]), "|", flush=True)

        def on_the_test_set(model: str) -> Figures:
            tbdesk(home, "evaluate", "--model", model, "--labels", official, "--json", home / "figures.json")
            return msgspec.json.decode((home / "figures.json").read_bytes(), type=Figures)

        films = [
            example
            for source in ("shenzhen", "montgomery")
            for example in public_set(data, source, "train", "validation", "test")
        ]
        pooled = labels_sheet(home / "pooled.csv", films)
        for title, published, recipe, settings in TB_ROWS:
            report = train(home, "tb", recipe, settings, pooled)
            show(
                title,
                "; ".join(filter(None, [settings, *(note for note in report.notes if "VGG" in note)])),
                published,
                report.new,
            )

        official = labels_sheet(home / "official.csv", public_set(data, "kermany", "test"))
        children = labels_sheet(
            home / "children.csv", public_set(data, "kermany", "train")[::3] + public_set(data, "kermany", "validation")
        )
        for title, published, recipe, settings in PNEUMONIA_ROWS:
            report = train(home, "pneumonia", recipe, settings, children)
            show(title, f"{settings}; validation AUC {report.new.auc:.3f}", published, on_the_test_set(recipe))


if __name__ == "__main__":
    main()
