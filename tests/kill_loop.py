"""Kills an editing process again and again. Run by itself, since forking needs a process without threads."""

import os
import random
import signal
import sys
import time
from pathlib import Path

from tbdesk.desk.labelling.editor import Editor
from tbdesk.desk.worklist.records import Records
from tbdesk.domain.study import Source
from tbdesk.models.catalogue import Catalogue
from tbdesk.workspace.database import Database
from tbdesk.workspace.studies import StudyStore


def edit_for_ever(folder, confirmations):
    records = Records(Database(folder), Catalogue().model_set)
    editor = Editor(records, records.catch_up)
    while True:
        number = int(records.studies["0"].fields.get("note", 0)) + 1
        editor.set(records.studies.values(), "note", str(number))
        os.write(confirmations, f"{number}\n".encode())


def main(folder, kills):
    database = Database(folder)
    StudyStore(database).remember(
        (str(number), Source(f"/{number}", "", "picture", (f"/{number}",), "")) for number in range(3)
    )
    database.close()
    rng = random.Random(0)
    for _ in range(kills):
        listening, confirming = os.pipe()
        if not (child := os.fork()):
            try:
                edit_for_ever(folder, confirming)
            finally:
                os._exit(1)
        os.close(confirming)
        with os.fdopen(listening) as pipe:
            first = pipe.readline()
            time.sleep(rng.uniform(0, 0.01))
            os.kill(child, signal.SIGKILL)
            assert os.waitpid(child, 0)[1] == signal.SIGKILL
            confirmed = int((first + pipe.read()).split()[-1])
        database = Database(folder)
        assert database.query("PRAGMA integrity_check") == [("ok",)]
        [(stored,)] = database.query("SELECT DISTINCT value FROM annotations")
        assert confirmed <= int(stored) <= confirmed + 1
        assert database.query("SELECT count(*) FROM edits") == [(3 * int(stored),)]
        database.close()
    print(kills, "kills survived")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
