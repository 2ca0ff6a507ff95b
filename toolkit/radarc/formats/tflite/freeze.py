"""A file with an open batch as one of fixed shapes, which is all that TFLite Micro can run."""

from collections.abc import Mapping

import numpy as np

from radarc.formats.builder import check_size
from radarc.formats.tflite.prepare import reading
from radarc.formats.tflite.schema import ModelEditor, op_name, shape_of, tensor_names, type_name
from radarc.ir.graph import Array


def probe_inputs(data: bytes) -> list[Array] | None:
    """A sample to run the file on, if only that can tell its shapes."""
    with reading(data) as model:
        subgraph = model.subgraphs[0]
        names = {op_name(model, operator) for operator in subgraph.operators}
        if not names & {"SHAPE", "SPACE_TO_BATCH_ND"}:
            return None
        for tensor in subgraph.tensors:
            check_size([max(length, 1) for length in shape_of(tensor)])
        inputs = [subgraph.tensors[index] for index in subgraph.inputs]
        return [np.zeros((1, *shape_of(tensor)), type_name(tensor)) for tensor in inputs]


def freeze_tflite(data: bytes, computed: Mapping[str, Array]) -> bytes:
    """`computed` is each operator's outputs on that sample. Shape arithmetic becomes constants."""
    with reading(data) as model:
        editor, names = ModelEditor(model), tensor_names(model)
        subgraph = editor.subgraph
        varying, kept = set(map(int, subgraph.inputs)), []
        for operator in subgraph.operators:
            outputs = [int(index) for index in operator.outputs]
            is_fixed = op_name(model, operator) == "SHAPE" or varying.isdisjoint(operator.inputs)
            for index in outputs:
                values = computed[names[index]][0]
                subgraph.tensors[index].shape = list(values.shape)
                if is_fixed:
                    subgraph.tensors[index].buffer = editor.buffer(values)
            if not is_fixed:
                varying.update(outputs)
                kept.append(operator)
        subgraph.operators = kept
        for tensor in subgraph.tensors:
            tensor.shapeSignature = None
        return editor.serialise()
