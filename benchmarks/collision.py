"""The collision paper's experiments, on the simulator, with the compact size in int8.

python benchmarks/collision.py [detection] [drift] [chirps]
"""

import sys
from dataclasses import replace

import numpy as np

from radarc.dsp.base import Spec
from radarc.frameworks.pytorch import TorchModel
from radarc.ir.graph import Quantization
from radarc.models.checkpoint import Checkpoint, Description
from radarc.models.checkpoint_source import trained
from radarc.models.collision import labels
from radarc.models.collision.baselines import collision_baselines
from radarc.models.collision.family import FAMILY
from radarc.models.collision.labels import COLLISION
from radarc.models.collision.online import most_uncertain, retrained
from radarc.models.data import simulated_set
from radarc.models.labelled import Labelled, TrainingSet
from radarc.models.scoring import Scorer
from radarc.models.weights import network_of, weights_of
from radarc.pipeline.float_model import from_torch
from radarc.progress import console
from radarc.quantize.quantizer import Quantizer
from radarc.quantize.recipe import Recipe
from radarc.radar.simulator.arena import MATERIALS, track_of
from radarc.report.metrics import auroc

SHIPPED = Checkpoint.load(FAMILY.shipped)
SHORT = replace(FAMILY.recipes["compact"], recordings=100, steps=1500)


class Int8:
    """A network in plain int8, with the threshold of the best F1."""

    def __init__(self, network: object, spec: Spec, fitting: Labelled) -> None:
        example = np.zeros((2, 1, *spec.image_shape), np.float32)
        exact = from_torch(TorchModel(network, example, output_names=["logit"]), None).graph
        samples = Scorer.of(spec, exact).inputs(fitting.at_most(1000).images)
        graph = Quantizer(exact, samples, {"matrix": Quantization(*spec.pixel)}).integer(Recipe())
        self.scorer = Scorer.of(spec, graph)
        _, self.threshold = labels.best_f1(self.logits(fitting), fitting.label == COLLISION)

    def logits(self, windows: Labelled) -> np.ndarray:
        return self.scorer.predict(self.scorer.inputs(windows.images))["logit"][:, 0]

    def figures(self, windows: Labelled) -> np.ndarray:
        """AUC and F1."""
        logits, due = self.logits(windows), windows.label == COLLISION
        area = auroc(-logits.astype(float), due, ~due) / 100
        return np.array([area, labels.f1_score(logits >= self.threshold, due)])


def splits(design: Description) -> tuple[Spec, list[Labelled]]:
    spec, roles = FAMILY.front_end(design), ("train", "thresholds", "test")
    return spec, [
        simulated_set(FAMILY, design, spec, role, SHORT.recordings).true for role in roles
    ]


def detection() -> None:
    spec, (training, fitting, test) = splits(SHIPPED.description)
    model, due = Int8(network_of(SHIPPED), spec, fitting), test.label == COLLISION
    alarms = model.logits(test) >= model.threshold
    print("AUC and F1:", model.figures(test).round(3))
    for name, scores in collision_baselines(spec, training, test).items():
        print(f"  {name}: AUC {auroc(scores, due, ~due) / 100:.3f}")
    for material in MATERIALS:
        own = test.activity == material
        print(f"{material}: {alarms[own].mean():.0%} of {own.sum()} windows detected")
    left = []
    for number, scene in enumerate(FAMILY.scenes("test", SHIPPED.description, 0)):
        ends_s = (spec.window_frames + np.arange(np.sum(test.recording == number))) * spec.hop_s
        left.append(
            labels.time_to_impact(ends_s, np.array([t for t, _ in track_of(scene).impacts]))
        )
    edges = [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 1]
    bins = np.digitize(np.concatenate(left), edges) - 1
    for index, start in enumerate(edges):
        print(f"From {start:g} s before the impact: {alarms[bins == index].mean():.1%} alarm")


def drift() -> None:
    """Odd recordings are curved. Each figure is the mean of three seeds."""
    design = FAMILY.design("compact", FAMILY.radar, FAMILY.window_s)
    spec, parts = splits(design)
    (old, old_fitting, old_test), (recent, fitting, test) = (
        [own[own.recording % 2 == curved] for own in parts] for curved in (0, 1)
    )
    network, _ = trained(design, None, TrainingSet(old, old.images[:0], old_fitting), SHORT)
    start, before = Checkpoint(design, weights_of(network)), Int8(network, spec, old_fitting)
    print("Straight:", before.figures(old_test).round(3), "curved:", before.figures(test).round(3))
    logits = before.logits(recent).astype(float)
    for name, share in (*(("uncertain", s) for s in (0.1, 0.2, 0.4, 1)), ("random", 0.2)):
        found = []
        for seed in range(3):
            order = np.random.default_rng(seed).random(len(recent)) + before.threshold
            chosen = most_uncertain(order if name == "random" else logits, before.threshold, share)
            adapted, _ = retrained(start, recent[chosen], fitting, seed)
            found.append(Int8(adapted, spec, fitting).figures(test))
        print(f"{share:.0%} {name}:", np.mean(found, 0).round(3), "+-", np.std(found, 0).round(3))


def chirps() -> None:
    for count in (25, 50, 100, 200, 400):
        design = FAMILY.design("compact", FAMILY.radar, count * FAMILY.radar.chirp_period_s)
        spec, (training, fitting, test) = splits(design)
        network, _ = trained(
            design, None, TrainingSet(training, training.images[:0], fitting), SHORT
        )
        print(f"{count} chirps:", Int8(network, spec, fitting).figures(test).round(3))


if __name__ == "__main__":
    console.quiet = True
    for experiment in (detection, drift, chirps):
        if experiment.__name__ in (sys.argv[1:] or [experiment.__name__]):
            experiment()
