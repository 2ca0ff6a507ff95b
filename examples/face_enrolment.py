"""Enrolls a fourth simulated person in FOOD, and sees whom the C names: face_enrolment.py FOLDER"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np

import radarc
from radarc.models import find_family
from radarc.radar.simulator import Face, simulate

RADAR, NEWCOMER = find_family("food").radar, 7


def sitting(room: int, person: int | None, seconds: float = 1.0) -> np.ndarray:
    return np.concatenate(list(simulate(Face(room, 0, seconds, person), RADAR)))


folder = Path(sys.argv[1])
(folder / "newcomer").mkdir(parents=True, exist_ok=True)
for room in range(200):
    np.save(folder / f"newcomer/{room}.npy", sitting(room, NEWCOMER, 0.4))
radarc.enroll("food", folder / "four.safetensors", add="newcomer", data=folder / "newcomer")
model = radarc.load(radarc.export(folder / "four.safetensors", "host", folder / "bundle").folder)
for title, person in (("person_2", 1), ("newcomer", NEWCOMER), ("nobody", None)):
    last = Counter(list(model.run(sitting(room, person)))[-1].label for room in range(500, 520))
    print(f"20 sittings of {title}: {dict(last.most_common())}")
