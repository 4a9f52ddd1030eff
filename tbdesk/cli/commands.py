"""Runs a command. Those about films, labels and the workspace are here."""

import asyncio
import contextlib
import os
import pkgutil
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from tbdesk.cli.people import PatientsSheet
from tbdesk.cli.shared import check_target, open_desk, say
from tbdesk.desk import safekeeping
from tbdesk.desk.desk import Desk
from tbdesk.desk.feed.sending import pacs_of
from tbdesk.desk.reports.results import write_results
from tbdesk.desk.worklist.lists import count_outcomes
from tbdesk.domain.errors import UserError
from tbdesk.domain.files import check_writable
from tbdesk.domain.language import Message, tr, tr_n
from tbdesk.domain.resources import workspace_folder
from tbdesk.domain.triage import Outcome


def run_command(arguments: Namespace) -> int:
    try:
        pkgutil.resolve_name(arguments.run)(arguments)
        print(end="", flush=True)  # So that a closed pipe shows here, and not at exit.
    except UserError as error:
        say(f"tbdesk: {error}")
        return 1
    except BrokenPipeError:  # Whatever read the output, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        say("tbdesk: " + tr("Stopped. What was finished so far is kept"))
        return 130
    return 0


def screen(arguments: Namespace) -> None:
    asyncio.run(_screen(arguments))


async def _screen(arguments: Namespace) -> None:
    named = (arguments.masks, arguments.heatmaps, arguments.pdf, arguments.dicom)
    masks, heatmaps, pdfs, dicoms = (folder and Path(os.path.abspath(folder)) for folder in named)
    if arguments.patients and arguments.out.resolve() == arguments.patients.resolve():
        raise UserError(Message("--out would replace the patients sheet"))
    check_target(arguments.out, ".csv")
    with open_desk(arguments.model or "") as desk:
        patients = PatientsSheet(desk, arguments) if arguments.patients else None
        desk.open(arguments.paths)
        desk.opened.leave_out = list(filter(None, (masks, heatmaps)))
        for folder in filter(None, (masks, heatmaps, pdfs, dicoms)):
            check_writable(folder / "file")
        if arguments.send:
            pacs_of(desk)
        desk.screening.ct_masks = masks
        with _progress(desk):
            await desk.screen_all()
            desk.admit_opened()
            if patients:
                patients.apply()
                desk.screening.add(desk.rows)
                await desk.screening.finish()
        if patients:
            patients.report()
        rows = desk.opened.found_rows
        write_results(desk, rows, arguments.out, masks, heatmaps, pdfs, dicoms)
        counts = count_outcomes(rows)
        outcomes = ", ".join(f"{counts[outcome]} {outcome.code}" for outcome in Outcome)
        say(
            tr_n(
                "{count} study: {outcomes}; {skipped} other files skipped. Written to {file}",
                "{count} studies: {outcomes}; {skipped} other files skipped. Written to {file}",
                len(rows),
                outcomes=outcomes,
                skipped=desk.opened.skipped,
                file=arguments.out,
            )
        )
        if arguments.send:
            from tbdesk.cli.clinic import send_results  # Slow to load.

            send_results(desk, {row.study for row in rows if row.study})


def back_up(arguments: Namespace) -> None:
    if not arguments.file.parent.is_dir():  # Making it would put a stick's backup on this computer's own disk.
        raise UserError(Message("There is no folder {folder}", folder=arguments.file.parent))
    check_target(arguments.file, ".sqlite")
    with contextlib.closing(Desk(workspace_folder())) as desk:
        safekeeping.back_up(desk, arguments.file)
    say(tr("The workspace was copied to {file}", file=arguments.file))


def restore(arguments: Namespace) -> None:
    backup = arguments.file or safekeeping.newest_backup(workspace_folder())
    if backup is None:
        raise UserError(Message("There is no automatic backup; name a backup file"))
    if kept := safekeeping.restore_backup(workspace_folder(), backup):
        say(tr("Restored {backup}. The workspace as it was is kept as {kept}", backup=backup, kept=kept))
    else:
        say(tr("Restored {backup}", backup=backup))


def support(arguments: Namespace) -> None:
    from tbdesk.selftest.support import write_support_file  # Slow to load.

    check_target(arguments.file, ".zip")
    write_support_file(arguments.file)
    say(tr("The support file is {file}", file=arguments.file))


@contextlib.contextmanager
def _progress(desk: Desk) -> Iterator[None]:
    with tqdm(unit=" studies", desc=tr("Screening"), mininterval=0.1 if sys.stderr.isatty() else 5) as bar:

        def show(_: object) -> None:
            bar.total = desk.opened.count
            bar.update(bar.total - desk.screening.left - bar.n)

        desk.on_change = show
        yield
        show(())
