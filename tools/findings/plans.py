"""What is trained, as data."""

from dataclasses import dataclass, replace

from tbdesk.imaging.preparation import Tone

SMOOTHING = 0.8


@dataclass(frozen=True)
class Network:
    name: str
    architecture: str
    input_px: int
    backbone_rate: float
    tone: Tone = "standardise"
    skip_share: float = 0.0
    """How often a transformer's last block is skipped in training (stochastic depth)."""


@dataclass(frozen=True)
class Plan:
    network: Network
    steps: int = 1000
    batch: int = 32
    rate: float = 1e-3
    paste_share: float = 0.0
    """How many of the healthy films are given another film's lesion, or a sham."""
    favours_small: bool = False
    """Whether a small lesion counts as much as a large one."""
    teachers: tuple[str, ...] = ()
    is_trial: bool = False
    """A trial leaves a quarter of the training films out, which makes its validation films three times as many."""
    seed: int = 0


TRANSFORMER = Network("tb-transformer", "dinov2", 252, 2e-5)
CNN = Network("tb-cnn", "efficientnet", 384, 5e-4, "even-bands")
LARGE = Network("teacher", "dinov2-base", 336, 2e-5, skip_share=0.2)
_TRIAL = Plan(TRANSFORMER, is_trial=True)
_ALL = replace(_TRIAL, paste_share=0.5, favours_small=True)
_DEEP = replace(TRANSFORMER, skip_share=0.2, backbone_rate=4e-5)
_FINAL = Plan(LARGE, steps=4000, paste_share=0.4, favours_small=True)
PLANS = {
    "trial": _TRIAL,
    "trial-again": replace(_TRIAL, seed=1),
    "trial-pasted": replace(_TRIAL, paste_share=0.5),
    "trial-small": replace(_TRIAL, favours_small=True),
    "trial-skips": replace(_TRIAL, network=_DEEP),
    "trial-large": replace(_TRIAL, network=LARGE),
    "trial-all": replace(_ALL, network=_DEEP),
    "trial-cnn": replace(_TRIAL, network=CNN),
    "teacher": replace(_FINAL, steps=2500),
    "tb-transformer": replace(_FINAL, network=replace(TRANSFORMER, backbone_rate=5e-5), teachers=("teacher",)),
    "tb-cnn": replace(_FINAL, network=replace(CNN, backbone_rate=8e-4), teachers=("teacher",), seed=1),
}
