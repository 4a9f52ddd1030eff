"""Checks this installation, with no data and no network, and without touching the workspace."""

import contextlib
import importlib.util
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from tbdesk.domain.errors import UserError
from tbdesk.domain.facts import Facts
from tbdesk.domain.language import Message, to_translate, tr
from tbdesk.domain.peers import Peer
from tbdesk.domain.resistance import MdrRates
from tbdesk.domain.results import NotScreened
from tbdesk.domain.triage import Outcome
from tbdesk.imaging import drawn_files
from tbdesk.imaging.discovery import describe_image, identify
from tbdesk.imaging.phantoms import chest
from tbdesk.jobs.worker import CRASHED, HUNG, KILLED, Worker
from tbdesk.reports.patient import PatientReport
from tbdesk.screening import documents
from tbdesk.selftest import checks
from tbdesk.training import trial
from tbdesk.workspace.database import Database

_TIMEOUT_S = 600
_NAMES = "Иванова 李明 محمد अनिता አበበ"
_REINSTALL = to_translate("Install tbdesk again")
_NOT_NEEDED = to_translate("Screening and the quick fine-tune do not need it")


class CheckResult(NamedTuple):
    title: str
    state: Literal["OK", "FAILED", "ABSENT"]
    """ABSENT is for what was not installed."""
    text: str

    def __str__(self) -> str:
        return f"{self.state:7}{self.title}: {self.text}"


def run_checks() -> Iterator[CheckResult]:
    planned: list[tuple[str, Callable[[Path], str], str]] = [
        (tr("Reading images"), checks.decoders, _REINSTALL),
        (tr("CT lung masks"), checks.ct_masks, _REINSTALL),
        (tr("Reading sheets"), checks.sheets, _REINSTALL),
        (tr("Models"), checks.models, _REINSTALL),
        (tr("Storage"), _storage, to_translate("Check that the disk is not full")),
        (tr("Reports"), _reports, _REINSTALL),
        (tr("Quick training"), trial.without_tensorflow, _REINSTALL),
        (tr("Training networks"), trial.with_tensorflow, _NOT_NEEDED),
    ]
    with contextlib.closing(Worker()) as worker, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        for number, (title, check, advice) in enumerate(planned):
            if check is trial.with_tensorflow and not importlib.util.find_spec("tensorflow"):
                yield CheckResult(title, "ABSENT", f"{tr('TensorFlow is not installed')}. {tr(advice)}")
                continue
            (folder := Path(scratch, str(number))).mkdir()
            try:
                yield CheckResult(title, "OK", tr(worker.call(_TIMEOUT_S, check, folder)))
            except UserError as error:
                yield CheckResult(title, "FAILED", f"{_failure(error)}. {tr(advice)}")


def verdict(results: list[CheckResult]) -> str:
    failed = [result.title for result in results if result.state == "FAILED"]
    return tr("This does not work: {checks}", checks=", ".join(failed)) if failed else tr("This installation works")


def _failure(error: UserError) -> str:
    """A worker's own words speak of a user's file, and here there is none."""
    own_words = {
        CRASHED.template: tr("The check crashed"),
        KILLED.template: tr("The check was killed, most likely for lack of memory"),
        HUNG: tr("The check hung, and was stopped"),
    }
    return own_words.get(error.message.template, str(error))


def _storage(folder: Path) -> str:
    with contextlib.closing(Database(folder)) as database:
        database.set_setting("clinic", _NAMES)
        if database.setting("clinic") != _NAMES:
            raise UserError(Message("What was saved did not come back"))
    return Message("A new workspace saves and reads")


def _reports(folder: Path) -> str:
    from tbdesk.pacs.sender import Sender  # Slow to load, as is Qt.
    from tbdesk.reports.printing import lacks_font

    source = describe_image(drawn_files.dicom(folder / "film.dcm", chest(), PatientName=_NAMES))
    result = NotScreened(Message("A self-test"))
    report = PatientReport(identify(source), source, "", Outcome.NOT_SCREENED, result, Facts(), MdrRates(), None)
    written = documents.write_documents(report, None, folder, folder, may_read=True)
    if len(written) < 3 or b"/Image" not in Path(written["pdf"]).read_bytes():
        raise UserError(Message("A report came out without its picture"))
    Sender("TBDESK", Peer("", "")).close()  # It connects to nothing.
    if lacks_font(_NAMES):
        return Message("A PDF and two DICOM objects. Names in some scripts cannot be printed: install the Noto fonts")
    return Message("A PDF and two DICOM objects")
