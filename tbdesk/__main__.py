"""Picks the window or a command."""

import io
import multiprocessing
import os
import sys


def main() -> int:
    for name in ("stdout", "stderr"):  # A windowed build has neither, nor have its children.
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: SIM115
    multiprocessing.freeze_support()
    # tbdesk does no large matrix algebra in NumPy, whose idle threads would spin on the cores that screen.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from tbdesk.cli.parser import parse

    arguments = parse(sys.argv[1:])
    if arguments.command is None:
        from tbdesk.ui.app import run_window

        return run_window(arguments.paths)
    from tbdesk.cli.commands import run_command

    if isinstance(sys.stdout, io.TextIOWrapper):  # A Windows console may not be able to spell a name.
        sys.stdout.reconfigure(errors="backslashreplace")

    return run_command(arguments)


if __name__ == "__main__":
    sys.exit(main())
