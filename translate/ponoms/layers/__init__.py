"""PONO, moment shortcuts and BCN, for use in any network."""

from ponoms.layers.bcn import BatchChannelNorm2d
from ponoms.layers.positional import PONO, pono
from ponoms.layers.shortcuts import DynamicMomentShortcut, MomentShortcut, moment_shortcut
from ponoms.layers.swapping import swap_norms

__all__ = [
    "PONO",
    "BatchChannelNorm2d",
    "DynamicMomentShortcut",
    "MomentShortcut",
    "moment_shortcut",
    "pono",
    "swap_norms",
]
