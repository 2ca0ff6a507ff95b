"""Joins a user's float graph to the front end's images and to a head."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from radarc.dsp.spec import IMAGES, FrontEnd
from radarc.errors import InputError
from radarc.ir.graph import Graph, Node, Op, Tensor
from radarc.models.scoring import PIXELS
from radarc.ops import Concat, Reshape, Round, Select
from radarc.passes import simplify
from radarc.pipeline.radar_network import Classifier, Reconstruction
from radarc.pipeline.samples import Samples

MIN_WINDOWS = 64
_BLOCK, _HELD_OUT_SHARE = 8, 4


def split_for_thresholds(given: Samples, spec: FrontEnd) -> tuple[Samples, Samples]:
    """Windows to fit on, and others to judge by. Neighbours overlap, so they go in blocks."""
    images, shape = next(iter(given.values()), np.zeros(0)), (2, spec.size, spec.size)
    if (
        len(given) != 1
        or images.shape[1:] != shape
        or images.dtype.kind != "f"
        or not np.all((images >= 0) & (images < 1))
    ):
        raise InputError(
            f"With a front end, the data is one array of (windows, 2, {spec.size}, {spec.size}) "
            "in [0, 1). Make it with front_end.images."
        )
    if len(images) < MIN_WINDOWS:
        raise InputError(f"The data has {len(images)} windows. Give at least {MIN_WINDOWS}.")
    held_out = np.arange(len(images)) // _BLOCK % _HELD_OUT_SHARE == _HELD_OUT_SHARE - 1
    fitting, judged = (
        {
            name: images[part, index, :, :, None].astype(np.float32)
            for index, name in enumerate(IMAGES)
        }
        for part in (~held_out, held_out)
    )
    return fitting, judged


def _stacking_axis(tensor: Tensor, size: int) -> int | None:
    """Along which a tensor holds both images."""
    return (
        3
        if tensor.shape == (1, size, size, 2)
        else 1
        if tensor.shape == (1, 2, size, size)
        else None
    )


def behind_front_end(
    graph: Graph, spec: FrontEnd, head: Classifier | Reconstruction
) -> tuple[Graph, Callable[[Samples], Samples]]:
    """The graph with the images as its inputs, and what makes its old inputs from those."""
    inner = {t: replace(t, name=f"{t.name}#inner") for t in (*graph.inputs, *graph.producers)}
    reserved = {*IMAGES, *(f"{name}_rebuilt" for name in IMAGES)}
    inner = {old: new if old.name in reserved else old for old, new in inner.items()}
    nodes = [
        Node(n.op, tuple(map(inner.__getitem__, n.inputs)), inner[n.output]) for n in graph.nodes
    ]
    images, before = _feeding(graph.inputs, inner, spec.size)
    outputs, after = tuple(inner[tensor] for tensor in graph.outputs), []
    swapped = graph.channels_first & {tensor.name for tensor in outputs}
    if isinstance(head, Reconstruction):
        outputs = _in_order_of(images, outputs)
        if [tensor.size for tensor in outputs] != [tensor.size for tensor in graph.inputs]:
            raise InputError(
                "To reconstruct, the network needs an output like each input, in their order."
            )
        after = _as_images(outputs, images)
        outputs = tuple(node.output for node in after if isinstance(node.op, Round))
        swapped = frozenset(tensor.name for tensor in outputs)
    elif [tensor.size for tensor in outputs] != [len(head.labels)]:
        raise InputError(
            f"The network must have one output of {len(head.labels)} scores, one for each label."
        )
    joined = Graph(images, (*before, *nodes, *after), outputs, swapped | {t.name for t in images})

    def old_inputs(samples: Samples) -> Samples:
        values = Graph(images, tuple(before), ()).run(samples)
        return {tensor.name: values[inner[tensor].name] for tensor in graph.inputs}

    return simplify(joined), old_inputs


def _feeding(
    inputs: tuple[Tensor, ...], inner: dict[Tensor, Tensor], size: int
) -> tuple[tuple[Tensor, ...], list[Node]]:
    """The images that the network uses, and the nodes that make its inputs of them."""
    images = {name: Tensor(name, (1, size, size, 1)) for name in IMAGES}
    if all(tensor.name in images and tensor.size == size**2 for tensor in inputs):
        nodes = [Node(Reshape(t.shape), (images[t.name],), inner[t]) for t in inputs]
        return tuple(node.input for node in nodes), nodes
    if len(inputs) == 1 and (axis := _stacking_axis(inputs[0], size)):
        layer = Reshape((1, size, size, 1) if axis == 3 else (1, 1, size, size))
        nodes = [Node.of(layer, f"{name}#layer", image) for name, image in images.items()]
        stack = Node(Concat(axis), tuple(node.output for node in nodes), inner[inputs[0]])
        return tuple(images.values()), [*nodes, stack]
    raise InputError(
        f"The network must take both images as one input of 2 x {size} x {size}, or inputs named "
        f"'macro' and 'micro' of 1 x {size} x {size}. It takes "
        f"{', '.join(f'{t.name!r} of {t.size:,} values' for t in inputs)}."
    )


def _in_order_of(images: tuple[Tensor, ...], outputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """Outputs that are named after the images go by name, and others by place."""
    named = [[t for t in outputs if image.name in t.name.lower()] for image in images]
    matched = tuple(found[0] for found in named if len(found) == 1)
    return matched if len(set(matched)) == len(images) == len(outputs) else outputs


def _as_images(outputs: tuple[Tensor, ...], images: tuple[Tensor, ...]) -> list[Node]:
    """Each output in the front end's own codes, so that its error is exact in integers."""
    nodes = []
    for index, image in enumerate(images):
        steps: list[Op] = [Reshape(image.shape)]
        tensor = outputs[index % len(outputs)]
        if len(outputs) < len(images):
            if not (axis := _stacking_axis(tensor, image.shape[1])):
                raise InputError(
                    "To reconstruct, the network's output must have its input's shape."
                )
            places = (
                np.array([index]) if a == axis else np.arange(tensor.shape[a]) for a in (1, 2, 3)
            )
            steps.insert(0, Select(tuple(places)))
        for number, op in enumerate(steps):
            nodes.append(Node.of(op, f"{image.name}_rebuilt#{number}", tensor))
            tensor = nodes[-1].output
        nodes.append(Node.of(Round(PIXELS), f"{image.name}_rebuilt", tensor))
    return nodes
