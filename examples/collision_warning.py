"""A simulated robot's warnings beside its impacts: collision_warning.py BUNDLE"""

import sys
from itertools import chain, pairwise

import radarc
from radarc.models import find_family
from radarc.radar.simulator import Drive, simulate
from radarc.radar.simulator.arena import track_of

drive = Drive(room=1, seed=0, duration_s=40)
frames = chain.from_iterable(simulate(drive, find_family("collision").radar))
events = [(time_s, f"impact with {material}") for time_s, material in track_of(drive).impacts]
for before, decision in pairwise(radarc.load(sys.argv[1]).run(frames)):
    if decision.label == "collision" != before.label:
        events.append((decision.time_s, "warning"))
for time_s, event in sorted(events):
    print(f"{time_s:6.2f} s  {event}")
