"""A PyTorch network as ONNX."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Mapping, Sequence

import onnx
import torch
from torch import nn

from radarc.ir.graph import Array


def to_onnx(
    network: nn.Module, example: Mapping[str, Array], outputs: Sequence[str]
) -> onnx.ModelProto:
    """The batch is dynamic, provided that `example` has at least two samples."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    batch = torch.export.Dim("batch")
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            tuple(map(torch.from_numpy, example.values())),
            input_names=list(example),
            output_names=list(outputs),
            dynamic_shapes=[{0: batch}] * len(example),
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter notes each node's stack trace, with this machine's paths in it.
    for node in model.graph.node:
        node.ClearField("metadata_props")
    return model


def run_torch(network: nn.Module, inputs: Mapping[str, Array]) -> list[Array]:
    with torch.inference_mode():
        return [output.numpy() for output in network(*map(torch.from_numpy, inputs.values()))]
