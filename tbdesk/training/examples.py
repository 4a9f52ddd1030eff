"""Old names, until their users have moved."""

from tools.public_sets import NOT_CHEST_KINDS, not_chest, public_set
from tools.public_sets import PublicFilm as Example

__all__ = ["NOT_CHEST_KINDS", "Example", "not_chest", "public_set"]
