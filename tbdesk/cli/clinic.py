"""The commands that run a clinic: settings, reports, the X-ray machine's feed and the self-test."""

import asyncio
import contextlib
import signal
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Collection
from pathlib import Path

from tbdesk.cli.shared import check_target, open_desk, say
from tbdesk.desk.desk import Desk
from tbdesk.desk.feed.sending import Courier, check_pacs, why_not_sent
from tbdesk.desk.feed.service import BackgroundService
from tbdesk.desk.reports import lists, programme
from tbdesk.desk.reports.line_list import line_list
from tbdesk.desk.settings import setting_text
from tbdesk.desk.worklist.records import Study
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message, tr_n
from tbdesk.reports.cascade import Selection
from tbdesk.reports.model_text import aligned
from tbdesk.reports.tables import Table


def settings(arguments: Namespace) -> None:
    if bare := [change for change in arguments.changes if "=" not in change]:
        raise UserError(Message("“{text}” is not a change. Write name=value", text=bare[0]))
    with open_desk() as desk:
        desk.change_settings(dict(change.split("=", 1) for change in arguments.changes))
        print(aligned([(name, setting_text(value)) for name, value in desk.settings._asdict().items()]))


def report(arguments: Namespace) -> None:
    if target := arguments.out:
        _check_output(target, ".pdf", ".csv")
    with open_desk() as desk:
        table = _REPORTS[arguments.action](desk, arguments)
        if target:
            lists.save(table, target)
        else:
            for rows in table.overview or [[table.columns, *table.rows]]:
                print(aligned([[str(cell) for cell in row] for row in rows]), end="\n\n")
    print(*table.notes, sep="\n")


def export_people(arguments: Namespace) -> None:
    _check_output(arguments.file, ".csv")
    with open_desk() as desk:
        table = line_list(desk, _selection(desk, arguments), arguments.with_hiv)
    lists.save(table, arguments.file)
    say(
        tr_n(
            "{count} visit written to {file}", "{count} visits written to {file}", len(table.rows), file=arguments.file
        )
    )


def _check_output(target: Path, *suffixes: str) -> None:
    if target.suffix.lower() not in suffixes:
        raise UserError(Message("The name of {file} must end in: {suffixes}", file=target, suffixes=" ".join(suffixes)))
    check_target(target, *suffixes)


def _selection(desk: Desk, arguments: Namespace) -> Selection:
    return programme.select(desk, arguments.start, arguments.end, arguments.site)


def _referrals(desk: Desk, arguments: Namespace) -> Table:
    desk.open(arguments.paths)
    opened = [row.study for row in desk.rows if row.study]
    if arguments.paths and not opened:
        raise UserError(Message("Nothing there has been screened yet"))
    return lists.referrals(desk, opened or desk.records.studies.values())


_REPORTS: dict[str, Callable[[Desk, Namespace], Table]] = {
    "open": lambda desk, _: lists.open_cases(desk),
    "specimens": lambda desk, _: lists.awaited_specimens(desk),
    "referrals": _referrals,
    "summary": lambda desk, arguments: programme.summary(desk, _selection(desk, arguments), arguments.by == "day"),
}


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
        courier.request(studies)
        sent, waiting, problem = courier.send_owed()
    say(tr_n("{count} result sent to the PACS", "{count} results sent to the PACS", sent))
    for why, count in Counter(filter(None, map(why_not_sent, studies))).items():
        say(tr_n("{count} study was not sent. {why}", "{count} studies were not sent. {why}", count, why=why))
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
