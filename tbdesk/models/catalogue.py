"""The models of this installation."""

import functools
from dataclasses import dataclass

from tbdesk.domain.errors import UserError
from tbdesk.domain.resources import RESOURCES
from tbdesk.models.bundle import MANIFEST, Bundle, sha256

SHIPPED = RESOURCES / "models"
DEFAULT_TB_MODEL = "tb-default"
# Raise this when a change to reading, preparing or masking can change a result, so that stored ones are redone.
_PIPELINE = 1


@dataclass(frozen=True)
class ModelSet:
    """Everything that decides a study's result."""

    inspector: Bundle
    lungs: Bundle
    tb: Bundle

    @classmethod
    def named(cls, tb_model: str = DEFAULT_TB_MODEL) -> "ModelSet":
        if tb_model != DEFAULT_TB_MODEL and tb_model not in (names := tb_model_names()):
            raise UserError(f"There is no TB model named {tb_model}. There are: {', '.join(names)}")
        return cls(*(Bundle.open(SHIPPED / name) for name in ("inspector", "lungs", tb_model)))

    @functools.cached_property
    def trained_on(self) -> frozenset[str]:
        return self.tb.trained_on()

    @functools.cached_property
    def key(self) -> str:
        """Results stored under another key are out of date."""
        thresholds = [bundle.thresholds for bundle in (self.tb, *self.tb.member_bundles())]
        return sha256(repr((_PIPELINE, self.inspector.hash, self.lungs.hash, self.tb.hash, thresholds)).encode())[:16]

    def __hash__(self) -> int:
        return hash(self.key)


def tb_model_names() -> list[str]:
    bundles = (Bundle.open(manifest.parent) for manifest in sorted(SHIPPED.glob(f"*/{MANIFEST}")))
    return [bundle.name for bundle in bundles if bundle.task == "tb"]
