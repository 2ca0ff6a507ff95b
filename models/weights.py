"""A family's float network: built from a checkpoint, counted and run."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from radarc.dsp.base import Spec
from radarc.dsp.head import Head
from radarc.errors import InputError
from radarc.ir.graph import Array
from radarc.models import find_family
from radarc.models.checkpoint import Checkpoint, Description
from radarc.models.family import Family
from radarc.models.labelled import Labelled
from radarc.models.scoring import Scorer
from radarc.quantize.plans import least_bytes

_LARGEST_OUTPUT = 1e9


def _skeleton(design: Description) -> Any:
    """Nothing is allocated on the word of a description alone."""
    with torch.device("meta"):
        return find_family(design.family).network(design)


def network_of(checkpoint: Checkpoint, classes: Sequence[str] = ()) -> Any:
    """With other `classes`, a new one starts as a copy of the first."""
    stored = checkpoint.description
    design = stored.model_copy(update={"classes": tuple(classes or stored.classes)})

    def source(name: str) -> str:
        own = re.fullmatch(r"(decoders|finals|leaves)\.(\d+)\.(.*)", name)
        if not own or (wanted := design.classes[int(own[2])]) not in stored.classes:
            return f"{own[1]}.0.{own[3]}" if own else name
        return f"{own[1]}.{stored.classes.index(wanted)}.{own[3]}"

    try:
        network = _skeleton(design)
        state = {
            name: torch.tensor(checkpoint.weights[source(name)]) for name in network.state_dict()
        }
        network.load_state_dict(state, assign=True)
    except RuntimeError, ValueError, KeyError, IndexError:
        raise InputError("The checkpoint's weights do not fit its sizes. Train it again.") from None
    return network.float().eval()


def weights_of(network: Any) -> dict[str, Array]:
    return {
        name: np.array(value.contiguous().numpy()) for name, value in network.state_dict().items()
    }


def weight_counts(design: Description, shrunk: bool = False) -> dict[str, int]:
    """By layer. In int8 each weight is a byte. `shrunk` gives the least bytes of any recipe."""
    shapes = {
        name.removesuffix(".weight"): (len(own), own[0].numel())
        for name, own in _skeleton(design).named_parameters()
        if own.ndim > 1
    }
    return {name: least_bytes(*own) if shrunk else own[0] * own[1] for name, own in shapes.items()}


def describe_family(family: Family) -> dict[str, Any]:
    sizes = []
    for size in family.sizes:
        design = family.design(size, family.radar, family.window_s)
        shape, weights = family.front_end(design).image_shape, sum(weight_counts(design).values())
        sizes.append(
            {"size": size, "image": shape, "weights": weights, "shipped": size == "compact"}
        )
    return {
        "name": family.name,
        "summary": family.summary,
        "sensor": str(family.radar),
        "sizes": sizes,
    }


def float_scorer(network: Any, spec: Spec) -> Scorer:
    def predict(inputs: Mapping[str, Array]) -> dict[str, Array]:
        with torch.no_grad():
            outputs = network(
                *(torch.from_numpy(inputs[n]).movedim(-1, 1) for n in network.input_names)
            )
        # The heads square them, in single precision.
        if not all(output.abs().max() < _LARGEST_OUTPUT for output in outputs):
            raise InputError(
                "The network's outputs overflow, so its weights are bad. Train it again."
            )
        return {n: output.numpy() for n, output in zip(network.output_names, outputs, strict=True)}

    return Scorer(spec, predict, network.input_names, in_float=True)


def float_head(network: Any, design: Description, spec: Spec, windows: Labelled) -> Head:
    scorer = float_scorer(network, spec)
    return find_family(design.family).head(
        design, spec, windows, lambda head: scorer.values(head, windows.images), None, None
    )
