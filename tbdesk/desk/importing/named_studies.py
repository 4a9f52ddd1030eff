"""Finds the studies that the rows of a sheet name by path or by study ID."""

import os
from pathlib import Path

from tbdesk.desk.worklist.records import Records
from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.files import fingerprint
from tbdesk.domain.language import Message
from tbdesk.domain.study import Source
from tbdesk.imaging.discovery import Finder, describe_image, identified
from tbdesk.sheets.statements import Statement


def studies_named(records: Records, statement: Statement) -> list[tuple[str, Source]]:
    """Returns each study's ID and files. Its ID outranks its path, where another film may lie by now."""
    if study := records.studies.get(statement.study_id):
        return [(study.id, study.row.source)]
    path = statement.path
    if path is None:
        raise UnusableImage(Message("it names no file that tbdesk knows"))
    # A de-identified COCO file has the study's ID for a file name.
    if not os.path.lexists(path) and (study := records.studies.get(path.name)):
        return [(study.id, study.row.source)]
    found = _studies_at(records, path)
    if statement.study_id:
        found = [(study_id, source) for study_id, source in found if study_id == statement.study_id]
        if not found:
            raise UnusableImage(Message("{path} is no longer the study that the row is about", path=path))
    if not found:
        raise UnusableImage(Message("{path} holds no series", path=path))
    patients = {(source.header.patient_id, source.header.name, source.header.birth_date) for _, source in found}
    if len(found) > 1 and (len(patients) > 1 or not found[0][1].header.patient_id):
        raise UnusableImage(Message("{path} holds the series of several patients", path=path))
    if found[0][1].kind == "unreadable":
        raise UnusableImage(Message("{place}: {cause}", place=path.name, cause=found[0][1].problem))
    return found


def _studies_at(records: Records, path: Path) -> list[tuple[str, Source]]:
    row = records.rows.get((str(path), ""))
    is_read = row and row.source.kind != "unreadable" and fingerprint(row.source.files) == row.source.fingerprint
    if row and row.study and is_read:
        return [(row.study.id, row.source)]
    is_in_archive = any(map(os.path.isfile, path.parents))
    if not (is_in_archive or os.path.lexists(path)):
        raise UnusableImage(Message("there is no file {path}", path=path))
    if os.path.isdir(path):
        return [identified(source) for source in Finder().find([path]) if source.series and source.path == str(path)]
    return [identified(describe_image(path))]
