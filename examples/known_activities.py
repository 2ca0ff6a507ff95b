"""What MCROOD makes of simulated people and things: known_activities.py BUNDLE"""

import sys
from dataclasses import replace
from itertools import chain

import radarc
from radarc.models import find_family
from radarc.radar.simulator import Scene, simulate

model, radar = radarc.load(sys.argv[1]), find_family("mcrood").radar
scenes = {name: Scene(0, 0, 4, people=(name,)) for name in ("sitting", "standing", "walking")}
scenes |= {name: Scene(0, 0, 4, disturbers=(name,)) for name in ("fan", "plant", "toy_car")}
for name, scene in scenes.items():
    recordings = (simulate(replace(scene, room=room, seed=room), radar) for room in range(10))
    labels = [d.label for blocks in recordings for d in model.run(chain.from_iterable(blocks))]
    print(f"{name}: {labels.count('in_distribution')} of {len(labels)} windows are in distribution")
