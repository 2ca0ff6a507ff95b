"""Your own classifier between radarc's front end and its decision head, from samples to C.

The simulator stands in for recordings here. With real ones, give their folders to `images`.
"""

import sys

import numpy as np
import torch
from torch import nn

import radarc
from radarc.radar.simulator import Scene, simulate

SCENES = {"nothing": {}, "walking": {"people": ("walking",)}, "fan": {"disturbers": ("fan",)}}
front_end = radarc.RadarFrontEnd(size=32, window=1.0, hop=0.25)


def record(room: int, label: str) -> np.ndarray:
    scene = Scene(room=room, seed=room, duration_s=3, **SCENES[label])
    return np.concatenate(list(simulate(scene, front_end.radar)))


parts = [front_end.images(record(room, label)) for room in range(30) for label in SCENES]
images = torch.from_numpy(np.concatenate(parts))
labels = torch.cat([torch.full([len(part)], i % len(SCENES)) for i, part in enumerate(parts)])

torch.manual_seed(0)
network = nn.Sequential(
    nn.Conv2d(2, 8, 3, stride=2, padding=1),
    nn.ReLU(),
    nn.Conv2d(8, 16, 3, stride=2, padding=1),
    nn.ReLU(),
    nn.MaxPool2d((8, 2)),
    nn.Flatten(),
    nn.Linear(64, len(SCENES)),
)
optimiser = torch.optim.Adam(network.parameters(), 5e-3)
for batch in torch.randint(len(images), (400, 32)):
    optimiser.zero_grad()
    nn.functional.cross_entropy(network(images[batch]), labels[batch]).backward()
    optimiser.step()

result = radarc.export(
    network,
    "cortex-m4",
    sys.argv[1] if len(sys.argv) > 1 else None,
    name="gesture",
    example_inputs=images[:2],
    data=images,
    front_end=front_end,
    head=radarc.Classifier(list(SCENES)),
)
print(result)

model = radarc.load(result.folder)
for label in SCENES:
    print(f"{label}:", *(decision.label for decision in model.run(record(100, label))))
