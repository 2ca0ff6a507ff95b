"""Loading an ONNX file, and the copies of it that checks need."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
import onnx.inliner
import onnx.version_converter
from google.protobuf.message import DecodeError

from radarc.errors import InputError
from radarc.formats.onnx.contents import check_expansion, take_in_weights
from radarc.formats.refusal import MALFORMED
from radarc.ops import Unary

MIN_OPSET = 11
_CONVERSION_ERRORS = (
    RuntimeError,
    *MALFORMED,
    onnx.checker.ValidationError,
    onnx.shape_inference.InferenceError,
    onnx.version_converter.ConvertError,
)
type Declared = tuple[int | None, ...]  # None for an axis whose length is left open


def load_onnx(path: Path) -> onnx.ModelProto:
    """With its external data inside it, its functions inlined, and an opset that radarc reads."""
    try:
        model = onnx.load_model(path, "protobuf", load_external_data=False)
        versions = [o.version for o in model.opset_import if o.domain in ("", "ai.onnx")]
        if not versions or not model.graph.output:
            raise DecodeError("it has no graph")
        check_expansion(model, path)
        _check_names(model)
    except DecodeError as error:
        raise InputError(f"{path} is a damaged ONNX file ({error}). Export it again.") from None
    take_in_weights(model, path)
    try:
        model = onnx.inliner.inline_local_functions(model) if model.functions else model
        if max(versions) < MIN_OPSET:
            model = onnx.version_converter.convert_version(model, MIN_OPSET)
    except _CONVERSION_ERRORS as error:
        raise InputError(
            f"{path} cannot be brought to opset {MIN_OPSET} ({str(error)[:200]}). Export it again."
        ) from None
    _separate_outputs(model.graph)
    return model


def _check_names(model: onnx.ModelProto) -> None:
    """Protobuf gives bytes for a string that is not UTF-8."""
    names = [own.name for own in (*model.graph.input, *model.graph.output)]
    for node in model.graph.node:
        names += [node.op_type, node.domain, *node.input, *node.output]
    if not all(isinstance(name, str) for name in names):
        raise DecodeError("a name in it is not UTF-8")


def _separate_outputs(graph: onnx.GraphProto) -> None:
    """An output that is an input or an earlier output becomes a copy, under a name of its own."""
    ports = {value.name for value in graph.input}
    taken = ports | {name for node in graph.node for name in node.output}
    for output in graph.output:
        if (source := output.name) in ports:
            while output.name in taken:
                output.name += "_out"
            graph.node.append(onnx.helper.make_node("Identity", [source], [output.name]))
        ports.add(output.name)
        taken.add(output.name)


def declared_inputs(model: onnx.ModelProto) -> dict[str, Declared]:
    stored = {tensor.name for tensor in model.graph.initializer}
    inputs = {v.name: v.type.tensor_type for v in model.graph.input if v.name not in stored}
    if not inputs:
        raise InputError("The model has no inputs. Export it again with an example input.")
    for name, kind in inputs.items():
        if kind.elem_type != onnx.TensorProto.FLOAT or not kind.HasField("shape"):
            raise InputError(
                f"The input {name!r} is not a float32 tensor of known rank. Export the model with "
                "float32 inputs, and with its weights and shapes as constants."
            )
    return {
        name: tuple(axis.dim_value if axis.dim_value > 0 else None for axis in kind.shape.dim)
        for name, kind in inputs.items()
    }


def without_rounding(
    model: onnx.ModelProto, roundings: Mapping[str, Unary | None]
) -> onnx.ModelProto:
    """A QDQ model that only saturates its activations, as its float graph does.

    With rounding, the last bit of a sum would now and then move a value by a whole step.
    """
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    del copy.graph.value_info[:]
    for node in copy.graph.node:
        if not node.output or node.output[0] not in roundings:
            continue
        del node.input[1:], node.attribute[:]
        node.op_type, node.domain = "Identity", ""
        if op := roundings[node.output[0]]:
            node.op_type = "Clip"
            for bound in op.run_float(np.array([-np.inf, np.inf], np.float32)):
                node.input.append(f"{node.output[0]}#bound{len(node.input)}")
                copy.graph.initializer.append(onnx.numpy_helper.from_array(bound, node.input[-1]))
    return copy
