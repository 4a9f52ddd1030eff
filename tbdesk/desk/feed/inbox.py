"""Finds what the inbox holds of a person."""

import contextlib
from collections.abc import Collection
from pathlib import Path

from tbdesk.desk.worklist.records import Records, Study
from tbdesk.imaging.dicom.header import OWN_MAKE, open_dataset, read_header
from tbdesk.imaging.dicom.tags import text
from tbdesk.workspace.database import INBOX
from tbdesk.workspace.revisions import Revisions


def received_files(records: Records, studies: Collection[Study]) -> list[Path]:
    """Returns the inbox's copies of the studies, and tbdesk's own results about them that a PACS sent back."""
    inbox, wanted = records.database.folder / INBOX, set(studies)
    sources = [row.source for row in records.rows.values() if row.study in wanted]
    # A zip file may hold other people too.
    files = [Path(file) for source in sources if not source.members for file in source.files]
    images = [file for file in files if file.is_relative_to(inbox)]
    revisions = Revisions(records.database)
    uids = {revision.uid_of("capture") for study in studies for revision in revisions.of_study(study.id)}
    # 0.2.1 kept no record of the results that it wrote, but each carries its source's ID and name.
    patients = {(source.header.patient_id, source.header.name) for source in sources}
    listed = {file for row in records.rows.values() for file in row.source.files}
    others = [path for path in inbox.rglob("*") if str(path) not in listed and path.is_file()]
    return images + [path for path in others if _is_result_about(path, uids, patients)]


def _is_result_about(path: Path, uids: Collection[str], patients: Collection[tuple[str, str]]) -> bool:
    with contextlib.suppress(Exception):  # Whatever cannot be read is none of tbdesk's results.
        dataset = open_dataset(str(path), with_pixels=False)
        header = read_header(dataset)
        is_theirs = text(dataset, "SOPInstanceUID") in uids or (header.patient_id, header.name) in patients
        return is_theirs and text(dataset, "Manufacturer") == OWN_MAKE
    return False
