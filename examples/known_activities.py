"""What MCROOD makes of simulated people and things: known_activities.py BUNDLE"""

import sys
from itertools import chain

import radarc
from radarc.models import find_family
from radarc.radar.simulator import Scene, simulate

model, radar = radarc.load(sys.argv[1]), find_family("mcrood").radar
scenes = {name: Scene(1, 0, 10, people=(name,)) for name in ("sitting", "standing", "walking")}
scenes |= {name: Scene(1, 0, 10, disturbers=(name,)) for name in ("fan", "plant", "toy_car")}
for name, scene in scenes.items():
    decisions = list(model.run(chain.from_iterable(simulate(scene, radar))))
    known = sum(decision.label == "in_distribution" for decision in decisions)
    print(f"{name}: {known} of {len(decisions)} windows are in distribution")
