"""ONNX's own test cases for the operators that radarc reads: each is right, or is refused."""

import warnings
from collections import Counter

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

from radarc.errors import InputError
from radarc.formats.onnx.call import reads
from radarc.formats.onnx.file import declared_inputs
from radarc.formats.onnx.reader import Layout, read_onnx
from radarc.passes import simplify
from radarc.pipeline.samples import to_graph_layout, to_source_layout

ALL_COMPUTED = {"Add", "Sub", "Mul", "Sum", "Max", "Min", "Concat"}
# Their cases all have types other than float32, or a condition or divisor that is computed.
WITHOUT_A_CASE = {"Cast", "CastLike", "Where"}


def with_constants(case):
    """The cases feed weights and shapes as inputs, where a model would store them."""
    model, (inputs, outputs) = onnx.ModelProto(), case.data_sets[0]
    model.CopyFrom(case.model)
    count = len(inputs) if model.graph.node[0].op_type in ALL_COMPUTED else 1
    for declared, values in list(zip(model.graph.input, inputs, strict=True))[count:]:
        is_proto = isinstance(values, onnx.TensorProto)
        model.graph.initializer.append(
            values if is_proto else onnx.numpy_helper.from_array(np.asarray(values))
        )
        model.graph.initializer[-1].name = declared.name
    return model, inputs[:count], outputs


def outcome(case):
    """None if it is right, and otherwise the refusal."""
    try:
        model, inputs, outputs = with_constants(case)
        names = declared_inputs(model)
        shapes = {name: np.shape(values) for name, values in zip(names, inputs, strict=True)}
        graph = simplify(read_onnx(model, Layout(shapes, has_batch_axis=False)).graph)
    except InputError as error:
        return str(error)
    given = {name: np.asarray(values)[None] for name, values in zip(names, inputs, strict=True)}
    with np.errstate(all="ignore"):
        found = to_source_layout(graph, graph.predict(to_graph_layout(graph, given)))
    for got, wanted in zip(found.values(), outputs, strict=True):
        np.testing.assert_allclose(got[0], wanted, 1e-3, 1e-5, err_msg=case.name, strict=True)
    return None


@pytest.fixture(scope="module")
def outcomes():
    with warnings.catch_warnings(action="ignore"):
        cases = [c for c in collect_testcases(None) if len(c.model.graph.node) == 1]
    own = [case for case in cases if case.model.graph.node[0].op_type in reads.readers]
    return [(case.model.graph.node[0].op_type, case.name, outcome(case)) for case in own]


def test_every_operator_passes_some_case(outcomes):
    passed = Counter(kind for kind, _, refusal in outcomes if refusal is None)
    assert set(reads.readers) - set(passed) == WITHOUT_A_CASE
    assert passed.total() >= 300


def test_no_valid_case_is_called_invalid(outcomes):
    assert [name for _, name, refusal in outcomes if refusal and "not valid" in refusal] == []
