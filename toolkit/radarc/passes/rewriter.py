"""What passes share: a graph that is rebuilt node by node."""

from collections.abc import Iterator
from dataclasses import replace

from radarc.ir.graph import Graph, Node, Op, Shape, Tensor
from radarc.ops import Reshape


class Rewriter:
    """Yields a graph's nodes in order. `put` changes how a tensor is made."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.made: dict[Tensor, Node] = {}
        self._names = {tensor.name for tensor in (*graph.inputs, *graph.producers)}

    def __iter__(self) -> Iterator[Node]:
        for node in self.graph.nodes:
            yield node
            self.made.setdefault(node.output, node)

    def put(self, op: Op, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        self.made[output] = Node(op, inputs, output)

    def add(self, op: Op, inputs: tuple[Tensor, ...], like: Tensor) -> Tensor:
        """A further tensor, with the quantization of `like` and a name made from its own."""
        name = like.name
        while name in self._names:
            # Tensors are compared by name, so the float and integer graphs must not share one.
            name += "+" if like.quantization else "'"
        self._names.add(name)
        output = replace(like, name=name, shape=op.output_shape(*(t.shape for t in inputs)))
        self.put(op, inputs, output)
        return output

    def shaped(self, tensor: Tensor, shape: Shape) -> Tensor:
        return tensor if tensor.shape == shape else self.add(Reshape(shape), (tensor,), tensor)

    def private_producer(self, tensor: Tensor) -> Node | None:
        """The node that makes `tensor`, reshapes aside, if its result serves nothing else."""
        while tensor in self.made and self.graph.sole_consumer(tensor):
            if not isinstance(self.made[tensor].op, Reshape):
                return self.made[tensor]
            tensor = self.made[tensor].input
        return None

    def absorb(self, follower: Node, producer: Node, op: Op) -> None:
        """The producer, as `op`, does its follower's work too, and keeps its name."""
        self.put(op, producer.inputs, producer.output)
        self.put(Reshape(follower.output.shape), follower.inputs, follower.output)

    def result(self) -> Graph:
        return self.graph.with_nodes(self.made.values())
