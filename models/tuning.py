"""Fine-tuning a reshaped or an integer graph to give the original's outputs. It needs no labels."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import nn

from radarc.errors import GateError
from radarc.ir.graph import Array, Graph, Node, sample_count
from radarc.models.differentiable import linear, unweighted, with_value
from radarc.models.distributed import Team
from radarc.models.training import Run, fit
from radarc.ops import Linear
from radarc.quantize.convert import as_bias
from radarc.quantize.rounding import INT4, INT8

BATCH = 16
# In units of a channel's own weights, since batch normalisation has left those of any size.
_FLOAT_RATE, _INTEGER_RATE = 4e-3, 5e-4
_CHECKED_SHARE, _MAX_CHECKED = 8, 64
_NEGLIGIBLE = 1e-10  # of the outputs' variance


class _Layer(nn.Module):
    """How far a layer's weights and biases have moved."""

    def __init__(self, node: Node, inputs: Array) -> None:
        super().__init__()
        op = node.op
        assert isinstance(op, Linear)
        self.node, self.op, weights, bias = node, op, op.weights, op.bias
        self.steps = None if op.weight_scales is None else op.weight_scales[:, None, None, None]
        if node.output.quantization:
            weights, bias = weights * self.steps, bias * self._bias_step
        self.start = [torch.tensor(own, dtype=torch.float32) for own in (weights, bias)]
        # Small moves of many weights add up, so a wide layer takes smaller ones.
        size = self.start[0].flatten(1).norm(dim=1)
        self.units = [
            size[:, None, None, None] / max(weights[0].size ** 0.75, 1),
            size * inputs.std(),
        ]
        self.moves = nn.ParameterList(torch.zeros(own.shape).flatten() for own in self.start)

    @property
    def _bias_step(self) -> Array:
        assert self.steps is not None
        return self.node.input.q.scale * self.steps.ravel().astype(np.float64)

    def forward(self) -> tuple[Node, torch.Tensor, torch.Tensor]:
        """The node as it would be deployed now, and its real weights and biases."""
        weights, bias = (
            start + unit * move.view(start.shape)
            for start, unit, move in zip(self.start, self.units, self.moves, strict=True)
        )
        op = replace(self.op, weights=weights.detach().numpy(), bias=bias.detach().numpy())
        if self.steps is not None:
            limits = INT4 if op.weight_bits == 4 else INT8
            codes = np.round(op.weights / self.steps).clip(*limits)
            op = replace(op, weights=codes * self.steps)
            weights = with_value(op.weights, weights)
            if self.node.output.quantization:
                whole = as_bias(op.bias / self._bias_step, self.node.input.q)
                op = replace(op, weights=codes.astype(np.int8), bias=whole)
                op = self.op if op.fault(self.node) else op
        return replace(self.node, op=op), weights, bias


class Student(nn.Module):
    """`twin` is the float form of an integer `graph`, or else the graph itself.

    An integer graph is run as it is, so the forward pass has the deployed arithmetic bit for bit.
    The twin gives only the gradients, which pass straight through each rounding.
    """

    def __init__(self, graph: Graph, twin: Graph, few: Mapping[str, Array]) -> None:
        super().__init__()
        self.graph, self.twin, values = graph, twin, twin.run(few)
        originals = {node.output.name: node for node in twin.nodes}
        self.layers = nn.ModuleList(
            _Layer(node, values[originals[node.output.name].input.name])
            for node in graph.nodes
            if isinstance(node.op, Linear)
        )

    def state(self) -> tuple[Graph, dict[str, list[torch.Tensor]]]:
        found = {node.output.name: (node, own) for node, *own in (one() for one in self.layers)}
        nodes = (found.get(node.output.name, (node,))[0] for node in self.graph.nodes)
        return self.graph.with_nodes(nodes), {name: own for name, (_, own) in found.items()}

    def forward(self, samples: Mapping[str, Array]) -> dict[str, torch.Tensor]:
        (graph, parameters), count = self.state(), sample_count(samples)
        scales = {t.name: t.q for t in (*graph.inputs, *graph.producers) if t.quantization}
        codes = graph.run(graph.encode(samples)) if scales else {}

        def deployed(name: str, result: torch.Tensor) -> torch.Tensor:
            if not (q := scales.get(name)):
                return result
            return with_value(q.decode(codes[name]), result.clamp(*q.decode(np.array(q.codes))))

        values = {name: deployed(name, torch.tensor(own)) for name, own in samples.items()}
        for node in self.twin.nodes:
            name, inputs = node.output.name, [values[tensor.name] for tensor in node.inputs]
            if name in parameters:
                result = linear(node, inputs[0], *parameters[name])
            elif inputs:
                result = unweighted(node, *inputs)
            else:
                result = torch.tensor(node.run().repeat(count, 0))
            values[name] = deployed(name, result)
        return {tensor.name: values[tensor.name] for tensor in graph.outputs}


def fine_tune(
    graph: Graph, twin: Graph, teacher: Graph, samples: Mapping[str, Array], steps: int, key: str
) -> Graph:
    """The weights that did best on samples set aside, which may be those that it started with."""
    wanted = {name: torch.tensor(own) for name, own in teacher.predict(samples).items()}
    powers = {name: float(own.var(correction=0)) or 1.0 for name, own in wanted.items()}
    order = np.random.default_rng(0).permutation(sample_count(samples))
    checked, trained = np.split(order, [min(len(order) // _CHECKED_SHARE, _MAX_CHECKED)])
    checked = checked if len(checked) else trained
    student = Student(graph, twin, {name: own[order[:8]] for name, own in samples.items()})
    if not student.layers:
        return graph

    def loss(chosen: Array) -> torch.Tensor:
        found = student({name: own[chosen] for name, own in samples.items()})
        errors = [(found[n] - own[chosen]).square().mean() / powers[n] for n, own in wanted.items()]
        return torch.stack(errors).mean()

    with torch.no_grad():
        before = loss(checked).item()
    if before < _NEGLIGIBLE:
        return graph
    rate = _FLOAT_RATE if graph is twin else _INTEGER_RATE
    with torch.random.fork_rng(devices=[]), threadpool_limits(1), suppress(GateError):
        torch.manual_seed(0)
        curve = fit(
            student,
            lambda: torch.optim.Adam(student.parameters(), rate, fused=True),
            lambda: loss(trained[torch.randint(len(trained), (BATCH,)).numpy()]) / before,
            steps,
            Run(key, Team(may_use_gpu=False), points=8),
            lambda: loss(checked) / before,
            keep_best=True,
        )
        if min(point[2] or 0 for point in curve) < 1:
            return student.state()[0]
    return graph  # It has diverged, or gained nothing.
