"""A robot's bundle learns from the day's drives: online_learning.py BUNDLE DRIVES

Each drive is a recording with its IMU log, whose impacts label it. To try this without a robot,
make DRIVES with `radarc simulate collision -o DRIVES --recordings 14`.
"""

import sys

import radarc


def learn(bundle: str, drives: str) -> bool:
    """True if the bundle was replaced. A program that runs it should then load it again."""
    found = radarc.adapt(bundle, drives)
    print(f"Learnt from {found['trained_on']} windows, and tested on {found['held_out']}.")
    for name, before in found["before"].items() if found["after"] else ():
        print(f"{name}: {before:.1f} before, {found['after'][name]:.1f} after")
    if found["replaced"]:
        print(f"Now deployed: {radarc.load(bundle).manifest['provenance']}")
    else:
        print(f"The bundle stays as it was. {found['failed_check'] or 'The new one is worse.'}")
    return found["replaced"]


if __name__ == "__main__":
    learn(*sys.argv[1:])
