"""The commands that run a clinic: settings, reports, the X-ray machine's feed and the self-test."""

import asyncio
import contextlib
import signal
from argparse import Namespace
from collections.abc import Collection

from tbdesk.cli.shared import check_target, open_desk, say
from tbdesk.desk.desk import Desk
from tbdesk.desk.feed.sending import Courier, check_pacs
from tbdesk.desk.feed.service import BackgroundService
from tbdesk.desk.reports import programme
from tbdesk.desk.settings import setting_text
from tbdesk.desk.worklist.records import Study
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message, tr_n
from tbdesk.reports.model_text import aligned
from tbdesk.sheets.tables import write_sheet


def settings(arguments: Namespace) -> None:
    if bare := [change for change in arguments.changes if "=" not in change]:
        raise UserError(f"“{bare[0]}” is not a change. Write name=value")
    with open_desk() as desk:
        desk.change_settings(dict(change.split("=", 1) for change in arguments.changes))
        print(aligned([(name, setting_text(value)) for name, value in desk.settings._asdict().items()]))


def report(arguments: Namespace) -> None:
    if (target := arguments.out) and target.suffix.lower() not in (".pdf", ".csv"):
        raise UserError("--out must end in .pdf or .csv")
    if target:
        check_target(target, ".pdf", ".csv")
    with open_desk() as desk:
        if arguments.action == "summary":
            listed = programme.summary(desk, by_day=arguments.by == "day")
        else:
            desk.open(arguments.paths)
            opened = [row.study for row in desk.rows if row.study]
            if arguments.paths and not opened:
                raise UserError("Nothing there has been screened yet")
            listed = programme.referrals(desk, opened or desk.records.studies.values())
    if target is None:
        print(aligned(listed.table), end="\n\n")
    elif target.suffix.lower() == ".csv":
        write_sheet(target, listed.table[0], listed.table[1:])
    else:
        from tbdesk.reports.printing import write_pdf  # Qt is slow to load.

        write_pdf(listed.page(desk.settings.clinic), target)
    print(*listed.notes, listed.warning, sep="\n")


def serve(_: Namespace) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with open_desk() as desk, contextlib.closing(BackgroundService(desk)) as service:
        if not desk.settings.has_feed:
            raise UserError(
                Message("Nothing feeds tbdesk yet. Set watched_folder, or senders and receive, with: tbdesk settings")
            )
        service.on_result = _print_result
        asyncio.run(_serve(desk, service))


async def _serve(desk: Desk, service: BackgroundService) -> None:
    running, said = asyncio.ensure_future(service.run()), ""
    while not running.done():
        await asyncio.wait([running], timeout=1)
        desk.catch_up()
        if desk.screening.fault:
            raise desk.screening.fault
        if service.status != said:
            say(said := service.status)
    running.result()


def _print_result(study: Study) -> None:
    if study.outcome is not None:
        print(study.id, study.outcome.code, flush=True)


def send_results(desk: Desk, studies: Collection[Study]) -> None:
    """Sends the studies' results to the PACS, with all others that it is owed."""
    with contextlib.closing(Courier(desk)) as courier:
        left_out = len(studies) - courier.request(studies)
        sent, waiting, problem = courier.send_owed()
    say(tr_n("{count} result sent to the PACS", "{count} results sent to the PACS", sent))
    if left_out:
        say(
            tr_n(
                "{count} study is not DICOM, and cannot be sent",
                "{count} studies are not DICOM, and cannot be sent",
                left_out,
            )
        )
    if courier.refusal:
        say(courier.refusal)
    if waiting:
        raise UserError(
            Message.counted(
                "{problem}. {count} result waits, and is tried again by the window or the next --send",
                "{problem}. {count} results wait, and are tried again by the window or the next --send",
                waiting,
                problem=problem,
            )
        )


def pacs(_: Namespace) -> None:
    with open_desk() as desk:
        print(check_pacs(desk.settings.ae_title, desk.settings.pacs))


def selftest(_: Namespace) -> None:
    from tbdesk.selftest.run import run_checks, verdict  # Slow to load.

    findings = []
    for finding in run_checks():
        print(finding, flush=True)
        findings.append(finding)
    if any(finding.state == "FAILED" for finding in findings):
        raise UserError(verdict(findings))
    print(verdict(findings))
