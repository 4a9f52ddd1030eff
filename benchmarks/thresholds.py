"""What a threshold among 50 of a site's own healthy films keeps: `python -m benchmarks.thresholds [--write]`."""

import json
import sys

import numpy as np

from benchmarks.sites import REAL_SITES, outputs_at, shipped_scores
from tbdesk.domain.tasks import TB
from tbdesk.evaluation import calibration, public_sites
from tbdesk.models.catalogue import Catalogue

DRAWS = 200
SHARES = np.arange(10, 95, 5) / 100


def main() -> None:
    shipped, nobody = Catalogue().open(TB.default_model), np.array([])
    kept: dict[str, dict[str, float]] = {f"{share:g}": {} for share in SHARES}
    print(
        "| Site | Asked to clear | TB kept | Worst 1 in 20 draws | Other healthy films cleared |\n" + "|---" * 5 + "|"
    )
    for site in REAL_SITES:
        outputs, rng = outputs_at(site), np.random.default_rng(0)
        cases, healthy = (shipped_scores(outputs)[outputs[0].classes == side] for side in (1, 0))
        draws = [np.split(rng.permutation(healthy), [calibration.FEWEST_HEALTHY]) for _ in range(DRAWS)]
        for share in SHARES:
            cuts = [
                calibration.from_healthy(drawn, nobody, nobody, share, shipped.thresholds.upper)[0]
                for drawn, _ in draws
            ]
            shares = [np.mean(cases >= cut) for cut in cuts]
            kept[f"{share:g}"][site] = round(float(np.mean(shares)), 3)
            if share in (0.5, 0.6, 0.7):
                cleared = np.mean([np.mean(others < cut) for (_, others), cut in zip(draws, cuts, strict=True)])
                cells = (f"{each:.1%}" for each in (np.mean(shares), np.quantile(shares, 0.05), cleared))
                print(f"| {site} | {share:.0%} |", " | ".join(cells), "|")
    if "--write" in sys.argv:
        public_sites.FILE.write_text(json.dumps({"model_hash": shipped.hash, "kept": kept}, indent=1) + "\n")


if __name__ == "__main__":
    main()
