"""Time cogdiag beside GDINA and CDM, and print Markdown tables. Use a quiet machine.

python benchmarks/run.py [SUITE ...]
"""

import sys
import warnings
from importlib import import_module

from peer import Peer

SUITES = (
    "fits",
    "mastery",
    "models",
    "item_bank",
    "features",
    "shapes",
    "scale",
    "studies",
    "study_measures",
    "search_quality",
    "search_speed",
)

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(SUITES):
        sys.exit(f"Unknown suite {min(unknown)}. Choose from {', '.join(SUITES)}.")
    warnings.simplefilter("ignore")
    for suite in sys.argv[1:] or SUITES:
        with Peer() as peer:
            import_module(suite).run(peer)
