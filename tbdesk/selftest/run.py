"""Checks this installation, with no data and no network, and without touching the workspace."""

import contextlib
import importlib.util
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from tbdesk.domain.errors import PassingFault, UserError
from tbdesk.domain.facts import Facts
from tbdesk.domain.peers import Peer
from tbdesk.domain.resistance import MdrRates
from tbdesk.domain.results import NotScreened
from tbdesk.domain.triage import Outcome
from tbdesk.imaging import drawn_files
from tbdesk.imaging.discovery import describe_image, identify
from tbdesk.imaging.phantoms import chest
from tbdesk.jobs.worker import Worker
from tbdesk.reports.patient import PatientReport
from tbdesk.screening import documents
from tbdesk.selftest import checks
from tbdesk.training import trial
from tbdesk.workspace.database import Database

_TIMEOUT_S = 600
_REINSTALL = "Install tbdesk again"
_NAMES = "Иванова 李明 محمد अनिता አበበ"


class Finding(NamedTuple):
    title: str
    state: str
    """OK, FAILED, or ABSENT for what was not installed."""
    text: str

    def __str__(self) -> str:
        return f"{self.state:7}{self.title}: {self.text}"


def run_checks() -> Iterator[Finding]:
    others = "Screening and the quick fine-tune do not need it"
    planned: list[tuple[str, Callable[[Path], str], str]] = [
        ("Reading images", checks.decoders, _REINSTALL),
        ("CT lung masks", checks.ct_masks, _REINSTALL),
        ("Models", checks.models, _REINSTALL),
        ("Storage", _storage, "Check that the disk is not full"),
        ("Reports", _reports, _REINSTALL),
        ("Quick training", trial.without_tensorflow, _REINSTALL),
        ("Training networks", trial.with_tensorflow, others),
    ]
    with contextlib.closing(Worker()) as worker, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        for number, (title, check, advice) in enumerate(planned):
            if check is trial.with_tensorflow and not importlib.util.find_spec("tensorflow"):
                yield Finding(title, "ABSENT", f"TensorFlow is not installed. {others}")
                continue
            (folder := Path(scratch, str(number))).mkdir()
            try:
                yield Finding(title, "OK", worker.call(_TIMEOUT_S, check, folder))
            except PassingFault as error:
                yield Finding(title, "FAILED", f"{_crash(str(error))}. {advice}")
            except UserError as error:
                yield Finding(title, "FAILED", f"{error}. {advice}")


def verdict(findings: list[Finding]) -> str:
    failed = [finding.title for finding in findings if finding.state == "FAILED"]
    return f"This does not work: {', '.join(failed)}" if failed else "This installation works"


def _crash(message: str) -> str:
    return message.replace("The decoder", "The check").replace(" on this file", "").replace("Reading the file", "It")


def _storage(folder: Path) -> str:
    with contextlib.closing(Database(folder)) as database:
        database.set_setting("clinic", _NAMES)
        if database.setting("clinic") != _NAMES:
            raise UserError("What was saved did not come back")
    return "A new workspace saves and reads"


def _reports(folder: Path) -> str:
    from tbdesk.pacs.sender import Sender  # Slow to load, as is Qt.
    from tbdesk.reports.printing import lacks_font

    source = describe_image(drawn_files.dicom(folder / "film.dcm", chest(), PatientName=_NAMES))
    result = NotScreened("A self-test")
    report = PatientReport(identify(source), source, "", Outcome.NOT_SCREENED, result, Facts(), MdrRates(), None)
    written = documents.write_documents(report, None, folder, folder, may_read=True)
    if len(written) < 3 or b"/Image" not in Path(written["pdf"]).read_bytes():
        raise UserError("A report came out without its picture")
    Sender("TBDESK", Peer("", "")).close()  # It connects to nothing.
    return (
        "A PDF and two DICOM objects"
        + ". Names in some scripts cannot be printed: install the Noto fonts" * lacks_font(_NAMES)
    )
