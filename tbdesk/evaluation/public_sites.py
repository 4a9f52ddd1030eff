"""What a threshold among a site's own healthy films kept at public sites. `benchmarks.thresholds` measures it."""

import json

from tbdesk.domain.resources import RESOURCES

FILE = RESOURCES / "kept-at-public-sites.json"


def kept_at_public_sites(share: float) -> dict[str, float]:
    """Returns each site's share of TB films that the shipped model kept, at the next measured share to clear."""
    by_share = json.loads(FILE.read_bytes())["kept"]
    return by_share[min((each for each in by_share if float(each) >= share - 1e-9), key=float)]
