"""Fast building blocks for stages. The built-in plugins use them, and any other plugin may."""

from stsenet.layers.blocks import ConvBlock, ExcitationGate, Projection, conv
from stsenet.layers.filtering import Boundary, extend, filter_bank, filter_features
from stsenet.layers.guards import is_eager_cpu, is_plain_conv, is_unmodified
from stsenet.layers.norm import Norm, is_plain_norm, pool_moments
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
    "channels_last",
    "conv",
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
