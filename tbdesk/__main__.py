"""Picks the window or a command."""

import io
import multiprocessing
import os
import sys
from argparse import Namespace


def main() -> int:
    for name in ("stdout", "stderr"):  # A windowed build has neither, nor have its children.
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: SIM115
    multiprocessing.freeze_support()
    # tbdesk does no large matrix algebra in NumPy, whose idle threads would spin on the cores that screen.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from tbdesk.cli.parser import parse

    arguments = parse(sys.argv[1:])
    from tbdesk.domain.language import use_language
    from tbdesk.jobs.log import log_event, log_fault, watch_for_faults
    from tbdesk.workspace.language import stored_language

    watch_for_faults()
    log_event(f"Started {arguments.command or 'the window'}")
    # Some desktops set LANGUAGE for every program, so the setting comes first.
    use_language([stored_language(), *os.environ.get("LANGUAGE", "").split(":")])
    try:
        return _run(arguments)
    except Exception as error:
        log_fault(error)
        raise


def _run(arguments: Namespace) -> int:
    if arguments.command is None:
        from tbdesk.ui.app import run_window

        return run_window(arguments.paths)
    from tbdesk.cli.commands import run_command

    if isinstance(sys.stdout, io.TextIOWrapper):  # A Windows console may not be able to spell a name.
        sys.stdout.reconfigure(errors="backslashreplace")

    return run_command(arguments)


if __name__ == "__main__":
    sys.exit(main())
