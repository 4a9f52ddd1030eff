"""Looks up the files that were listed, and could not be read as a study."""

import json
from collections.abc import Sequence

from tbdesk.domain.language import unpack_message
from tbdesk.workspace.database import Database
from tbdesk.workspace.people import AMONG


def causes_among(database: Database, study_ids: Sequence[str]) -> dict[str, str]:
    """Returns the cause for each of these studies that is only an unreadable file."""
    sql = f"SELECT study_id, problem FROM sources WHERE study_id {AMONG} AND kind = 'unreadable' ORDER BY id"
    return {study_id: unpack_message(cause) for study_id, cause in database.query(sql, [json.dumps(study_ids)])}
