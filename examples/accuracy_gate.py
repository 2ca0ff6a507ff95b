"""Fails a CI job if a bundle got worse on your recordings: accuracy_gate.py BUNDLE DATA

The figures come from the bundle's own C. Recordings that trained it are left out.
"""

import argparse
import sys

import radarc

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("bundle")
parser.add_argument("data")
parser.add_argument("--auroc", type=float, default=90, help="the least, for every class")
parser.add_argument("--false-alarms", type=float, help="the most, in an hour")
limits = parser.parse_args()

figures = radarc.evaluate(limits.bundle, limits.data)
passed = {
    f"AUROC of {name}: {own['auroc']['value']:.1f}": own["auroc"]["value"] >= limits.auroc
    for name, own in figures["classes"].items()
}
if limits.false_alarms is not None:
    rate = figures["false_alarms"]["per_hour"]["value"]
    passed[f"false alarms an hour: {rate:.1f}"] = rate <= limits.false_alarms

for line, is_good in passed.items():
    print("ok    " if is_good else "FAILED", line)
# Data that yields no figure must not pass.
sys.exit(0 if figures["classes"] and all(passed.values()) else 1)
