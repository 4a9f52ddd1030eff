"""How well two readers agree."""

from collections import Counter
from collections.abc import Sequence


def cohens_kappa(pairs: Sequence[tuple[str, str]]) -> float | None:
    """None where it is not defined: with no pairs, or with one label throughout."""
    first, second = Counter(pair[0] for pair in pairs), Counter(pair[1] for pair in pairs)
    by_chance = sum(count * second[label] for label, count in first.items())
    agreed = sum(one == other for one, other in pairs) * len(pairs)
    return (agreed - by_chance) / (len(pairs) ** 2 - by_chance) if by_chance != len(pairs) ** 2 else None
