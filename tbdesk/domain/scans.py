"""What is measured on a chest CT."""

from typing import Literal, NamedTuple

from tbdesk.domain.language import Message, to_translate, tr

LesionKind = Literal["ground_glass", "consolidation"]
Zone = Literal["upper", "middle", "lower"]
LESION_LABELS: dict[LesionKind, int] = {"ground_glass": 1, "consolidation": 2}
"""Their values in a scan's map of lesions."""
LESION_TITLES: dict[LesionKind, str] = {
    "ground_glass": to_translate("possible ground glass"),
    "consolidation": to_translate("possible consolidation"),
}
_ZONE_TITLES: dict[tuple[bool, Zone], str] = {
    (True, "upper"): to_translate("Right upper zone"),
    (True, "middle"): to_translate("Right middle zone"),
    (True, "lower"): to_translate("Right lower zone"),
    (False, "upper"): to_translate("Left upper zone"),
    (False, "middle"): to_translate("Left middle zone"),
    (False, "lower"): to_translate("Left lower zone"),
}


class ZoneMeasures(NamedTuple):
    """A third of one lung's height."""

    is_right: bool
    zone: Zone
    lung_ml: float
    ground_glass_ml: float
    consolidation_ml: float

    @property
    def title(self) -> str:
        return tr(_ZONE_TITLES[self.is_right, self.zone])


class Lesion(NamedTuple):
    """One connected patch of ground glass or consolidation. It is a candidate: a person decides."""

    kind: LesionKind
    place: tuple[int, int, int]
    """Slice, row and column of its thickest part, on the standard axes."""
    volume_ml: float
    is_right: bool
    zone: Zone

    def describe(self) -> Message:
        return Message(
            "{zone}: {kind}, {volume:.0f} ml",
            zone=Message(_ZONE_TITLES[self.is_right, self.zone]),
            kind=Message(LESION_TITLES[self.kind]),
            volume=max(1, self.volume_ml),
        )


def lung_totals(zones: tuple[ZoneMeasures, ...], is_right: bool) -> tuple[float, float, float]:
    """Returns one lung's volume, ground glass and consolidation, in ml."""
    own = [zone for zone in zones if zone.is_right == is_right]
    return (
        sum(zone.lung_ml for zone in own),
        sum(zone.ground_glass_ml for zone in own),
        sum(zone.consolidation_ml for zone in own),
    )


def describe_zones(zones: tuple[ZoneMeasures, ...]) -> list[str]:
    """Returns a phrase for each zone that holds a lesion."""
    return [
        tr("{zone}: {kind}, {volume:.0f} ml", zone=zone.title, kind=tr(LESION_TITLES[kind]), volume=volume_ml)
        for zone in zones
        for kind, volume_ml in zip(LESION_TITLES, (zone.ground_glass_ml, zone.consolidation_ml), strict=True)
        if volume_ml >= 0.5
    ]
