"""Fast building blocks for stages. The built-in plugins use them, and any other plugin may."""

from stsenet.layers import cuda
from stsenet.layers.blocks import ConvBlock, ExcitationGate, conv
from stsenet.layers.filtering import Boundary, extend, filter_bank, filter_features
from stsenet.layers.guards import is_eager_cpu, is_plain_conv, is_unmodified
from stsenet.layers.norm import Norm, is_plain_norm, pool_moments
from stsenet.layers.pointwise import Projection, apply_conv, apply_norm
from stsenet.layers.polyphase import filter_bands
from stsenet.layers.stack import ConvStack
from stsenet.layers.tiles import channels_last, join, map_tiles, merge, split

__all__ = [
    "Boundary",
    "ConvBlock",
    "ConvStack",
    "ExcitationGate",
    "Norm",
    "Projection",
    "apply_conv",
    "apply_norm",
    "channels_last",
    "conv",
    "cuda",
    "extend",
    "filter_bands",
    "filter_bank",
    "filter_features",
    "is_eager_cpu",
    "is_plain_conv",
    "is_plain_norm",
    "is_unmodified",
    "join",
    "map_tiles",
    "merge",
    "pool_moments",
    "split",
]
