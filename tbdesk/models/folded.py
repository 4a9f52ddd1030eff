"""Old names, until their users have moved."""

from tbdesk.models.cross_validated import CrossValidated as Folded
from tbdesk.models.protocol import Inputs as Subject
from tbdesk.models.protocol import person_values

__all__ = ["Folded", "Subject", "person_values"]
