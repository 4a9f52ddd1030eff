"""The commands that run a clinic: settings, reports, the X-ray machine's feed and the self-test."""

import asyncio
import contextlib
import signal
from argparse import Namespace

from tbdesk.cli.shared import check_target, open_desk, say
from tbdesk.desk.desk import Desk
from tbdesk.desk.feed.incoming import Feed
from tbdesk.desk.reports import programme
from tbdesk.desk.settings import setting_text
from tbdesk.domain.errors import UserError
from tbdesk.reports.model_text import aligned
from tbdesk.sheets.tables import write_sheet
from tbdesk.workspace import backups

_BACKUP_CHECK_S = 600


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
    async def run(desk: Desk, feed: Feed) -> None:
        running, status, seconds = asyncio.ensure_future(feed.run()), "", 0
        feed.on_result = lambda study: print(study.id, study.outcome is not None and study.outcome.code, flush=True)
        while not (await asyncio.wait([running], timeout=1))[0]:
            desk.catch_up()
            if desk.screening.fault:
                raise desk.screening.fault
            if status != (status := feed.status):
                say(status)
            if (seconds := seconds + 1) % _BACKUP_CHECK_S == 0:
                await desk.run(backups.back_up_if_due, desk.database)
        running.result()

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with open_desk() as desk, contextlib.closing(Feed(desk)) as feed:
        if not desk.settings.has_feed:
            raise UserError(
                "Nothing feeds tbdesk yet. Set watched_folder, or senders and receive, with: tbdesk settings"
            )
        asyncio.run(run(desk, feed))


def selftest(_: Namespace) -> None:
    from tbdesk.selftest.run import run_checks, verdict  # Slow to load.

    findings = []
    for finding in run_checks():
        print(finding, flush=True)
        findings.append(finding)
    if any(finding.state == "FAILED" for finding in findings):
        raise UserError(verdict(findings))
    print(verdict(findings))
