"""Old names, until their users have moved."""

from tools.non_chest import ct_slice, disguised, drawn

__all__ = ["ct_slice", "disguised", "drawn"]
