"""An old name, until its users have moved."""

from tbdesk.domain.tasks import laboratory_truth

__all__ = ["laboratory_truth"]
