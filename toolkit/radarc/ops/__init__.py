"""The operations that graphs are made of. Those that compute take (1, height, width, channels)."""

from radarc.ops.activations import Elu, HardSigmoid, HardSwish, Sigmoid, Squash, Tanh
from radarc.ops.binary import Add, Binary, Maximum, Minimum, Multiply, PRelu, Subtract
from radarc.ops.layout import Concat, Constant, Reshape, Select, Transpose
from radarc.ops.linear import ChannelAffine, Conv, Linear, TransposedConv
from radarc.ops.pooling import AveragePool, MaxPool, Mean, Pool, Reduce, ReduceMax, Sum
from radarc.ops.resize import Bilinear
from radarc.ops.softmax import Softmax
from radarc.ops.unary import Clip, Function, Fused, LeakyRelu, Round, Table, Unary

__all__ = [
    "Add",
    "AveragePool",
    "Bilinear",
    "Binary",
    "ChannelAffine",
    "Clip",
    "Concat",
    "Constant",
    "Conv",
    "Elu",
    "Function",
    "Fused",
    "HardSigmoid",
    "HardSwish",
    "LeakyRelu",
    "Linear",
    "MaxPool",
    "Maximum",
    "Mean",
    "Minimum",
    "Multiply",
    "PRelu",
    "Pool",
    "Reduce",
    "ReduceMax",
    "Reshape",
    "Round",
    "Select",
    "Sigmoid",
    "Softmax",
    "Squash",
    "Subtract",
    "Sum",
    "Table",
    "Tanh",
    "Transpose",
    "TransposedConv",
    "Unary",
]
