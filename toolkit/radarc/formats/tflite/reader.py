"""A TFLite file to a graph of one sample: float, or integer with TFLite Micro's meaning."""

from typing import Any

import numpy as np

from radarc.formats import refusal
from radarc.formats.arithmetic import Operand, choose
from radarc.formats.builder import Builder, View
from radarc.formats.refusal import Unsupported, UnsupportedModelError, require
from radarc.formats.tflite import layers, shapes  # noqa: F401 (they fill `reads`)
from radarc.formats.tflite.call import Call, quantization_of, reads
from radarc.formats.tflite.prepare import reading
from radarc.formats.tflite.schema import op_name, shape_of, stored_values, tensor_names, type_name
from radarc.ir.graph import Graph, Tensor
from radarc.ops import Table

__all__ = ["read_tflite", "reads"]
_REFUSED = {
    "DEQUANTIZE": "it leaves a part of the model in float; convert all of it to integers, or none",
    "SVDF": refusal.RECURRENT,
    **dict.fromkeys(("WHILE", "IF", "CALL_ONCE"), refusal.CONTROL_FLOW),
}


class _Reader:
    def __init__(self, model: Any) -> None:
        self.model, self.subgraph = model, model.subgraphs[0]
        self.tensors, self.names = self.subgraph.tensors, tensor_names(model)
        ports = [self.names[index] for index in (*self.subgraph.inputs, *self.subgraph.outputs)]
        self.builder = Builder(channels_first=False, ports=ports, names=self.names)
        self.values: dict[int, Operand] = {}
        self.makers = {int(i): o for o in self.subgraph.operators for i in o.outputs}
        self.has_batch_axis = all(
            shape_of(self.tensors[i])[:1] == (1,) for i in self.subgraph.inputs
        )
        self.problems: list[str] = []

    def input(self, index: int) -> Tensor:
        shape, q = shape_of(self.tensors[index]), quantization_of(self.tensors[index])
        sample = shape if self.has_batch_axis else (1, *shape)
        view = self.builder.port(self.names[index], sample, swap=False, q=q)
        self.values[index] = self.builder.reshape(view, shape)
        return view.tensor

    def output(self, index: int) -> Tensor:
        view = self.values.get(index)
        require(isinstance(view, View) and index in self.makers, "an output is not computed")
        assert isinstance(view, View)
        if not self.has_batch_axis or view.shape[:1] != (1,):
            view = self.builder.reshape(view, (1, *view.shape))
        return self.builder.output(view, self.names[index], swap=False)

    def walk(self) -> None:
        for number, operator in enumerate(self.subgraph.operators):
            outputs = [int(index) for index in operator.outputs]
            try:
                require(self.values.keys().isdisjoint(outputs), "its output is computed twice")
                if not self._is_bookkeeping(operator):
                    self.values.update(zip(outputs, self._operator(operator), strict=True))
            except (Unsupported, *refusal.MALFORMED) as error:
                name = op_name(self.model, operator)
                if name == "CUSTOM":
                    name = repr(self.model.operatorCodes[operator.opcodeIndex].customCode)[1:]
                self.problems.append(f"node {number}, {name}: {refusal.reason_for(error)}")
                self._stand_in(outputs)

    def _is_bookkeeping(self, operator: Any) -> bool:
        """Indices, shapes and conditions are read with the operator that uses them."""
        if not len(operator.outputs) or op_name(self.model, operator) in _REFUSED:
            return False
        index = operator.outputs[0]
        if op_name(self.model, operator) == "GREATER":
            users = (o for o in self.subgraph.operators if index in o.inputs)
            return {op_name(self.model, user) for user in users} in ({"SELECT"}, {"SELECT_V2"})
        if (
            type_name(self.tensors[index]) not in ("int32", "int64")
            or index in self.subgraph.outputs
        ):
            return False
        reads_values = any(isinstance(self.values.get(int(i)), View) for i in operator.inputs)
        return not reads_values or op_name(self.model, operator) in ("SHAPE", "CAST")

    def _stand_in(self, indices: list[int]) -> None:
        """Lets the operators after one that failed be examined too."""
        for index in indices:
            tensor, shape = self.tensors[index], shape_of(self.tensors[index])
            try:
                stand_in = Tensor(self.names[index], (1, *shape), quantization_of(tensor))
                self.values[index] = self.builder.view(stand_in, shape)
            except Unsupported:
                continue

    def _operator(self, operator: Any) -> list[View]:
        name = op_name(self.model, operator)
        recurrent = name.endswith(("LSTM", "RNN"))
        unknown = refusal.RECURRENT if recurrent else _REFUSED.get(name, refusal.UNKNOWN)
        require(name in reads.readers or self._comparison(operator), unknown)
        result = quantization_of(self.tensors[operator.outputs[0]])
        self.builder.begin(self.names[operator.outputs[0]], result)
        call = Call(self.builder, self.model, operator, self.values)
        found = self._table(call) or self._choice(call) or reads.readers[name](call)
        views = []
        for index, view in zip(
            operator.outputs, [found] if isinstance(found, View) else found, strict=True
        ):
            tensor = self.tensors[index]
            require(
                view.shape == shape_of(tensor), "its output's shape does not follow from its inputs"
            )
            require(quantization_of(tensor) == result, "its outputs have different scales")
            view = layers.same_scale(call, view)
            # The interpreters' tensors are compared by name, so the order must be the file's.
            in_order = view.has_order(range(view.rank))
            views.append(self.builder.named(view, self.names[index]) if in_order else view)
        return views

    def _comparison(self, operator: Any) -> Any:
        """The GREATER whose result this operator chooses by."""
        if op_name(self.model, operator) not in ("SELECT", "SELECT_V2"):
            return None
        maker = self.makers.get(int(operator.inputs[0]))
        return maker if maker and op_name(self.model, maker) == "GREATER" else None

    def _choice(self, call: Call) -> View | None:
        """Keras spells an ELU with an alpha of its own this way."""
        if not (greater := self._comparison(call.operator)):
            return None
        require(not call.result, "its integer form is not supported; give radarc the float model")
        compared = Call(self.builder, self.model, greater, self.values)
        return choose(self.builder, compared.x, compared.operand(1), call.view(1), call.view(2))

    def _table(self, call: Call) -> View | None:
        """CAST, ADD of 128 and GATHER look an int8 tensor up in a constant table."""
        add = self.makers.get(int(call.operator.inputs[-1])) if call.name == "GATHER" else None
        if not add or op_name(self.model, add) != "ADD":
            return None
        cast, offset = self.makers.get(int(add.inputs[0])), self.tensors[add.inputs[1]]
        source = self.values.get(int(cast.inputs[0])) if cast else None
        if not isinstance(source, View) or op_name(self.model, cast) != "CAST":
            return None
        table, plain = call.constant(0), not add.builtinOptions.fusedActivationFunction
        fits = table.shape == (256,) and table.dtype == source.tensor.q.dtype == np.int8
        require(
            fits and plain and np.all(stored_values(self.model, offset) == 128),
            "its indices are computed",
        )
        return self.builder.unary(Table(table), source)


@np.errstate(all="ignore")  # What is not finite is refused by name.
def read_tflite(data: bytes) -> Graph:
    """Raises UnsupportedModelError, with every operator that cannot be compiled."""
    with reading(data) as model:
        reader = _Reader(model)
        sources, results = (
            list(map(int, e)) for e in (reader.subgraph.inputs, reader.subgraph.outputs)
        )
        require(sources and len(set(sources)) == len(sources), "its inputs are missing or repeated")
        require(
            results and len(set(results)) == len(results), "its outputs are missing or repeated"
        )
        inputs = [reader.input(index) for index in sources]
        reader.walk()
        if reader.problems:
            raise UnsupportedModelError(reader.problems)
        require(len(model.subgraphs) == 1, "it has several subgraphs; convert one signature")
        graph = reader.builder.graph(inputs, [reader.output(index) for index in results])
        kinds = {tensor.quantization is None for tensor in (*graph.inputs, *graph.producers)}
        require(len(kinds) == 1, "it mixes float and integer tensors")
        return graph
