"""Streams a simulated visit through a bundle: an empty room, a person sitting, empty again.

python examples/presence_from_python.py build/hood-cortex-a53
"""

import sys

import radarc
from radarc.radar.config import RadarConfig
from radarc.radar.simulator import Scene, simulate

model = radarc.load(sys.argv[1])
sensor = RadarConfig(**model.manifest["pipeline"]["radar"])
stream = model.stream()

for people in ((), ("sitting",), ()):
    print(f"--- {' and '.join(people) or 'nobody'}")
    for block in simulate(Scene(room=7, seed=1, duration_s=16, people=people), sensor):
        for frame in block:
            if stream.push_frame(frame) and (decision := stream.decide()):
                print(f"{decision.time_s:5.1f} s  {decision.label}")
