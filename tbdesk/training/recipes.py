"""What to train and how, as data."""

from dataclasses import dataclass
from typing import Literal

from tbdesk.imaging.preparation import Tone


@dataclass(frozen=True)
class Recipe:
    architecture: Literal["unet", "efficientnet", "dinov2", "inspector"]
    input_px: int
    steps: int
    batch: int
    rate: float
    backbone_rate: float = 0.0
    weight_decay: float = 0.01
    tone: Tone = "standardise"
    pretrained: bool = True
    seed: int = 0


LUNGS = Recipe("unet", 224, steps=2200, batch=16, rate=3e-3, pretrained=False)
TB_CNN = Recipe("efficientnet", 384, steps=1000, batch=16, rate=1e-3, backbone_rate=4e-4, tone="equalise")
TB_TRANSFORMER = Recipe("dinov2", 252, steps=1100, batch=16, rate=1e-3, backbone_rate=2e-5)
INSPECTOR = Recipe("inspector", 112, steps=2500, batch=128, rate=2e-3, weight_decay=0.3)
