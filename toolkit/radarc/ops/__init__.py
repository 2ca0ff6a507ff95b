"""The operations that graphs are made of."""

from radarc.ops.layout import Reshape, Transpose
from radarc.ops.linear import ChannelAffine, Conv, Linear, TransposedConv
from radarc.ops.unary import LeakyRelu, Sigmoid, Unary

__all__ = [
    "ChannelAffine",
    "Conv",
    "LeakyRelu",
    "Linear",
    "Reshape",
    "Sigmoid",
    "Transpose",
    "TransposedConv",
    "Unary",
]
