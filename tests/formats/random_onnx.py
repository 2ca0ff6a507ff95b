"""Seeded ONNX graphs with branches, odd sizes and every supported op."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET = 22
LENGTHS = (1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 33)
ACTIVATIONS = "Relu LeakyRelu Sigmoid Tanh HardSwish HardSigmoid Gelu Elu Selu Softplus Abs Neg"
WIDE_ACTIVATIONS = "Relu LeakyRelu Sigmoid Tanh"


class RandomGraph:
    """With `wide`, only what TFLite has for 16-bit activations."""

    def __init__(self, seed, wide=False):
        self.rng, self.prefix, self.wide = np.random.default_rng([seed, wide]), f"g{seed}_", wide
        self.nodes, self.constants, self.shapes, self.inputs = [], {}, {}, []

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def narrow(self, *options):
        return () if self.wide else options

    def ints(self, low, high, count):
        return self.rng.integers(low, np.add(high, 1), count).tolist()

    def constant(self, values):
        values = np.asarray(values)
        name = f"{self.prefix}c{len(self.constants)}"
        self.constants[name] = values.astype(np.float32 if values.dtype.kind == "f" else np.int64)
        self.shapes[name] = values.shape
        return name

    def normal(self, *shape, scale=1.0):
        return self.constant(self.rng.normal(0, scale, shape))

    def input(self, shape=None):
        sides = self.ints(1, 12, self.pick(2, 2, 2, 2, 1, 0))
        self.inputs.append(f"{self.prefix}x{len(self.inputs)}")
        self.shapes[self.inputs[-1]] = shape or (1, self.pick(*LENGTHS), *sides)
        return self.inputs[-1]

    def add(self, kind, *inputs, outputs=1, **attributes):
        inputs = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        names = [f"{self.prefix}t{len(self.nodes)}_{i}" for i in range(outputs)]
        node = helper.make_node(kind, inputs, names, **attributes)
        stored = {n: numpy_helper.from_array(v) for n, v in self.constants.items() if n in inputs}
        types = {
            n: helper.make_tensor_type_proto(
                stored[n].data_type if n in stored else 1, self.shapes[n]
            )
            for n in filter(None, inputs)
        }
        schema = onnx.defs.get_schema(kind, OPSET)
        for name, found in onnx.shape_inference.infer_node_outputs(
            schema, node, types, stored
        ).items():
            self.shapes[name] = tuple(axis.dim_value for axis in found.tensor_type.shape.dim)
        self.nodes.append(node)
        return self.pick(*names)

    def window(self, shape, dilated=True):
        count = len(shape) - 2
        kernel = self.ints(1, 4, count)
        dilation = self.ints(1, self.pick(1, 1, 3) if dilated else 1, count)
        spans = (np.array(kernel) - 1) * dilation + 1
        pads = self.ints(0, np.tile(np.subtract(kernel, 1), 2), 2 * count)
        if np.any(np.add(shape[2:], np.reshape(pads, (2, -1)).sum(0)) < spans):
            return self.window(shape, dilated=False)
        strides = self.ints(1, self.pick(1, 2, 3), count)
        return {"kernel_shape": kernel, "strides": strides, "pads": pads, "dilations": dilation}

    def conv(self, x, shape):
        divisors = [n for n in range(2, shape[1] + 1) if shape[1] % n == 0]
        groups = self.pick(1, 1, shape[1], self.pick(1, *divisors))
        each = self.pick(*LENGTHS) if groups == 1 else self.pick(1, 1, 2, 3)
        window = self.window(shape, dilated=min(shape[2:]) > 3)
        weights = (groups * each, shape[1] // groups, *window["kernel_shape"])
        bias = [self.normal(groups * each, scale=0.3)] * self.pick(0, 1, 1)
        weights = self.normal(*weights, scale=np.prod(weights[1:]) ** -0.5)
        return self.add("Conv", x, weights, *bias, group=groups, **window)

    def transposed_conv(self, x, shape):
        count, groups = len(shape) - 2, self.pick(1, 1, 1, shape[1])
        kernel, strides, dilations = (
            self.ints(1, top, count) for top in (4, 3, self.pick(1, 1, 2))
        )
        extra = self.ints(0, np.subtract(strides, 1), count)
        pads = self.ints(0, np.tile(np.subtract(kernel, 1), 2) // self.pick(1, 2), 2 * count)
        full = (np.array(shape[2:]) - 1) * strides + kernel
        pads = pads if np.all(full > np.reshape(pads, (2, -1)).sum(0)) else [0] * 2 * count
        each = self.pick(*LENGTHS[:8]) if groups == 1 else 1
        weights, bias = self.normal(shape[1], each, *kernel, scale=0.3), self.normal(groups * each)
        geometry = {
            "strides": strides,
            "dilations": dilations,
            "pads": pads,
            "output_padding": extra,
        }
        return self.add("ConvTranspose", x, weights, bias, group=groups, **geometry)

    def pool(self, x, shape):
        kind = self.pick("MaxPool", "AveragePool")
        window = self.window(
            shape, dilated=min(shape[2:]) > 6 and not (self.wide and kind == "MaxPool")
        )
        counted = {"count_include_pad": self.pick(0, 1)} if kind == "AveragePool" else {}
        return self.add(kind, x, ceil_mode=self.pick(0, 1), **window, **counted)

    def global_pool(self, x, shape):
        return self.add(self.pick("GlobalAveragePool", *self.narrow("GlobalMaxPool")), x)

    def resize(self, x, shape):
        if self.wide:
            scales = [1.0, 1.0, *map(float, self.ints(1, 3, len(shape) - 2))]
            where = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            return self.add("Resize", x, "", scales, **where)
        sizes = [*shape[:2], *self.ints(1, 20, len(shape) - 2)]
        return self.add(
            "Resize",
            *(x, "", "", sizes),
            mode=self.pick("nearest", "linear"),
            nearest_mode=self.pick("floor", "ceil", "round_prefer_floor", "round_prefer_ceil"),
            coordinate_transformation_mode=self.pick(
                "half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"
            ),
        )

    def dense(self, x, shape):
        count, form = self.pick(*LENGTHS), self.pick("flat", "flat", "right", "left")
        if form == "right":
            return self.add("MatMul", x, self.normal(shape[-1], count, scale=shape[-1] ** -0.5))
        if form == "left" and len(shape) > 2:
            return self.add("MatMul", self.normal(count, shape[-2], scale=shape[-2] ** -0.5), x)
        depth, side = int(np.prod(shape)), self.pick(1, 1, 2, 3)
        weights = self.normal(count * side**2, depth, scale=depth**-0.5)
        flat = self.add(
            "Gemm", self.add("Flatten", x), weights, self.normal(count * side**2), transB=1
        )
        return flat if side == 1 else self.add("Reshape", flat, [0, -1, side, side])

    def batch_norm(self, x, shape):
        terms = (self.normal(shape[1]) for _ in range(3))
        return self.add("BatchNormalization", x, *terms, self.rng.uniform(0.5, 2, shape[1]))

    def activation(self, x, shape):
        kind = self.pick(*(WIDE_ACTIVATIONS if self.wide else ACTIVATIONS + " Clip SiLU").split())
        if kind == "SiLU":
            return self.add("Mul", x, self.add("Sigmoid", x))
        return self.add(kind, x, *(self.pick((0.0, 6.0), (-0.5, 0.8)) if kind == "Clip" else ()))

    def softmax(self, x, shape):
        return self.add("Softmax", x, axis=self.axis(shape))

    def axis(self, shape):
        return self.ints(1, len(shape) - 1, 1)[0]

    def partner(self, x, shape):
        """Another tensor of the same shape: an earlier one, a new branch, or a new input."""
        alike = [n for n, s in self.shapes.items() if s == shape and n not in self.constants]
        return self.pick(
            lambda: self.pick(*alike),
            lambda: self.batch_norm(self.activation(x, shape), shape),
            lambda: self.input(shape),
        )()

    def arithmetic(self, x, shape):
        kind = self.pick("Add", "Add", "Sub", "Mul", "Mul", "Max", "Min", "PRelu")
        axes = [axis for axis in range(1, len(shape)) if self.rng.random() < 0.5]
        if kind == "PRelu" or self.rng.random() < 0.3:
            other = self.normal(
                *(1 if axis in axes else n for axis, n in enumerate(shape)), scale=0.5
            )
        else:
            other = self.partner(x, shape)
            other = self.add("ReduceMean", other, axes) if axes and self.pick(0, 1) else other
        return self.add(kind, *((x, other) if kind == "PRelu" or self.pick(0, 1) else (other, x)))

    def reduce(self, x, shape):
        axes = sorted({self.axis(shape) for _ in range(self.pick(1, 2, 3))})
        keep = int(len(shape) - len(axes) < 2 or self.pick(0, 1))
        return self.add(
            self.pick("ReduceMean", "ReduceSum", *self.narrow("ReduceMax")), x, axes, keepdims=keep
        )

    def concat(self, x, shape):
        others = (self.partner(x, shape) for _ in range(self.pick(1, 1, 2)))
        return self.add("Concat", x, *others, axis=self.axis(shape))

    def slice(self, x, shape):
        axis = self.axis(shape)
        if shape[axis] > 1 and self.pick(0, 0, 1):
            (cut,) = self.ints(1, shape[axis] - 1, 1)
            return self.add("Split", x, [cut, shape[axis] - cut], axis=axis, outputs=2)
        start, last = sorted(self.ints(0, shape[axis] - 1, 2))
        if not self.wide and self.pick(0, 0, 1):
            return self.add("Slice", x, [last], [-100], [axis], [-self.pick(1, 2)])
        return self.add("Slice", x, [start], [last + 1], [axis], [self.pick(1, 1, 2, 3)])

    def pad(self, x, shape):
        mode = "constant" if self.wide else self.pick("constant", "constant", "edge", "reflect")
        most = [0, *(min(2, n - 1) if mode == "reflect" else self.pick(0, 2) for n in shape[1:])]
        return self.add(
            "Pad", x, self.ints(0, most * 2, 2 * len(shape)), self.pick(0.0, 0.0, 1.5), mode=mode
        )

    def rearrange(self, x, shape):
        order = (1 + self.rng.permutation(len(shape) - 1)).tolist()
        if self.pick(0, 1):
            return self.add("Transpose", x, perm=[0, *order])
        lengths = [shape[axis] for axis in order]
        return self.add(
            "Reshape", x, self.pick([1, *lengths], [1, lengths[0], -1], [1, 1, -1, lengths[0]])
        )

    def layer(self, x):
        shape = self.shapes[x]
        anywhere = [self.dense, self.batch_norm, self.activation, self.activation, self.softmax]
        anywhere += [self.arithmetic, self.arithmetic, self.reduce, self.slice, self.rearrange]
        growing = [self.concat, self.pad]
        if len(shape) > 2:
            anywhere += [self.conv, self.conv, self.conv, self.pool, self.pool, self.global_pool]
            growing += [self.transposed_conv, self.resize]
        return self.pick(*anywhere, *(growing if np.prod(shape) < 2500 else ()))(x, shape)

    def model(self):
        made = [self.input()]
        for _ in range(self.pick(1, 2, 3, 5, 8)):
            made.append(self.layer(made[-1] if self.rng.random() < 0.8 else self.pick(*made)))
        read = {name for node in self.nodes for name in node.input}
        outputs = [name for name in made[1:] if name not in read or self.rng.random() < 0.1]

        def declared(names):
            return [
                helper.make_tensor_value_info(n, 1, ["batch", *self.shapes[n][1:]]) for n in names
            ]

        stored = [numpy_helper.from_array(values, name) for name, values in self.constants.items()]
        graph = helper.make_graph(
            self.nodes, "random", declared(self.inputs), declared(outputs), stored
        )
        return helper.make_model(
            graph, ir_version=10, opset_imports=[helper.make_opsetid("", OPSET)]
        )
