"""The labels that other annotators gave a study, each kept under the annotator's name."""

import json
from collections.abc import Mapping

from tbdesk.domain.annotations import second_label_field
from tbdesk.domain.language import Message
from tbdesk.domain.tasks import Task


def opinion_field(task: str, annotator: str) -> str:
    return f"{second_label_field(task)}:{annotator}" if annotator else second_label_field(task)


def other_labels(fields: Mapping[str, str], task: str) -> dict[str, str]:
    """Returns each other annotator's label by their name, which is empty where it is not known."""
    prefix = f"{second_label_field(task)}:"
    return {name[len(prefix) :]: label for name, label in fields.items() if f"{name}:".startswith(prefix)}


def pack_opinions(opinions: Mapping[str, str]) -> str:
    return json.dumps(opinions, ensure_ascii=False, sort_keys=True) if opinions else ""


def unpack_opinions(text: str, task: Task) -> dict[str, str]:
    """Reads an export's other_labels column. Raises ValueError if it was changed."""
    try:
        opinions = json.loads(text or "{}")
        if all(label in task.labels for label in opinions.values()):
            return opinions
    except (ValueError, AttributeError, TypeError, RecursionError):
        pass
    raise ValueError(Message("other_labels is not as tbdesk wrote it"))
