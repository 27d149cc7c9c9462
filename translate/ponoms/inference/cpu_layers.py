"""Quicker forms of a trained generator's layers for the CPU.

Direct float32 convolution already runs at the processor's limit, so these do less arithmetic, or
waste less of each vector register. They agree with the plain layers to about 1e-5.
"""

import threading

import torch
from torch import Tensor, nn
from torch.nn import functional

from ponoms.layers.image_norms import GroupNorm, channel_moments

FEWEST_WINOGRAD_CHANNELS = 64  # with fewer, the transforms cost more than they save
PATCHES_AT_ONCE = 256  # keeps the transformed patches in the processor's cache

# F(4×4, 3×3) in the notation of Lavin and Gray (2016), at the points 0, ±1, ±2 and infinity.
_B = torch.tensor(
    [[4, 0, -5, 0, 1, 0], [0, -4, -4, 1, 1, 0], [0, 4, -4, -1, 1, 0],
     [0, -2, -1, 2, 1, 0], [0, 2, -1, -2, 1, 0], [0, 4, 0, -5, 0, 1]]
).float()  # fmt: skip
_G = torch.tensor([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_A = torch.tensor(
    [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
).float()
_PATCH_IN, _KERNEL_IN, _PATCH_OUT = (torch.kron(matrix, matrix) for matrix in (_B, _G, _A))


_per_thread = threading.local()


def _workspace(length: int) -> Tensor:
    """Two buffers that are used again and again: fresh memory costs more than the arithmetic."""
    if not hasattr(_per_thread, "buffers") or _per_thread.buffers.shape[1] < length:
        with torch.inference_mode(False):  # or no later call outside that mode could write to them
            _per_thread.buffers = torch.empty(2, length)
    return _per_thread.buffers


def _product(left: Tensor, right: Tensor, buffer: Tensor) -> Tensor:
    shape = torch.Size([*left.shape[:-1], right.shape[-1]])
    return torch.matmul(left, right, out=buffer[: shape.numel()].view(shape))


class _Replacement(nn.Conv2d):
    """Still a Conv2d with the same geometry, so tiling knows its halo."""

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__(
            conv.in_channels, conv.out_channels, conv.kernel_size[0], device="meta",
            padding=conv.kernel_size[0] // 2, padding_mode=conv.padding_mode,
        )  # fmt: skip
        self.weight, self.bias = conv.weight, conv.bias

    def _padded(self, x: Tensor, multiple: int) -> Tensor:
        """With its border, and then zeros up to a whole number of blocks."""
        mode = "constant" if self.padding_mode == "zeros" else self.padding_mode
        spare = [0, -x.shape[3] % multiple, 0, -x.shape[2] % multiple]
        x = x.contiguous(memory_format=torch.channels_last)
        x = functional.pad(x, [self.kernel_size[0] // 2] * 4, mode)
        return functional.pad(x, spare) if any(spare) else x


class WinogradConv(_Replacement):
    """A 3×3 conv with a quarter of the multiplications."""

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__(conv)
        taps = conv.weight.permute(2, 3, 1, 0).reshape(9, -1)
        self.kernels = (_KERNEL_IN @ taps).view(36, conv.in_channels, conv.out_channels)

    def forward(self, input: Tensor) -> Tensor:
        count, _, height, width = input.shape
        patches = self._padded(input, 4).permute(0, 2, 3, 1).unfold(1, 6, 4).unfold(2, 6, 4)
        rows, columns = patches.shape[1:3]
        output = input.new_empty(count, rows, 4, columns, 4, self.out_channels)
        band = max(PATCHES_AT_ONCE // (count * columns), 1)
        for top in range(0, rows, band):
            taps = patches[:, top : top + band].permute(4, 5, 0, 1, 2, 3)
            number = taps[0, 0].numel() // self.in_channels
            first, second = _workspace(36 * number * max(self.in_channels, self.out_channels))
            gathered = first[: taps.numel()].view(taps.shape).copy_(taps).view(36, -1)
            transformed = _product(_PATCH_IN, gathered, second).view(36, number, -1)
            products = _product(transformed, self.kernels, first).view(36, -1)
            blocks = _product(_PATCH_OUT, products, second).view(4, 4, *taps.shape[2:5], -1)
            bias = 0.0 if self.bias is None else self.bias
            torch.add(blocks.permute(2, 3, 0, 4, 1, 5), bias, out=output[:, top : top + band])
        return output.view(count, 4 * rows, 4 * columns, -1)[:, :height, :width].permute(0, 3, 1, 2)


class NarrowConv(_Replacement):
    """A conv to a few channels, which leaves most vector lanes idle. This one computes eight
    neighbouring pixels as eight times the channels."""

    GROUP = 8

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__(conv)
        shifts = range(self.GROUP)
        shifted = [functional.pad(conv.weight, [s, self.GROUP - 1 - s]) for s in shifts]
        self.kernels = torch.cat(shifted).contiguous(memory_format=torch.channels_last)

    def forward(self, input: Tensor) -> Tensor:
        count, _, height, width = input.shape
        bias = None if self.bias is None else self.bias.repeat(self.GROUP)
        wide = functional.conv2d(
            self._padded(input, self.GROUP), self.kernels, bias, (1, self.GROUP)
        )
        pixels = wide.permute(0, 2, 3, 1).reshape(count, wide.shape[2], -1, self.out_channels)
        return pixels[:, :height, :width].permute(0, 3, 1, 2)


class PointwiseConv(_Replacement):
    """A 1×1 conv by oneDNN. On one thread torch chooses a matrix product, which is slower."""

    def forward(self, input: Tensor) -> Tensor:
        x = input.contiguous(memory_format=torch.channels_last)
        return torch.mkldnn_convolution(x, self.weight, self.bias, (0, 0), (1, 1), (1, 1), 1)


class ChannelsLastNorm(GroupNorm):
    """Spares the two changes of memory layout that the plain layer makes for accuracy's sake."""

    def __init__(self, norm: GroupNorm) -> None:
        super().__init__(norm.groups, norm.channels, affine=False)
        self.weight, self.bias = norm.weight, norm.bias

    def forward(self, x: Tensor) -> Tensor:
        if len(x) > 1:
            return super().forward(x)
        return self.given(x, *channel_moments(x[0].permute(1, 2, 0).reshape(-1, x.shape[1])))


def _is_plain(conv: nn.Conv2d) -> bool:
    """The only geometry that the replacements compute."""
    centred = tuple(length // 2 for length in conv.kernel_size)
    return conv.stride == conv.dilation == (1, 1) and conv.groups == 1 and conv.padding == centred


def speed_up_for_cpu(generator: nn.Module) -> None:
    """In place, for inference only. A layer that is not known here stays as it is."""
    generator.to(memory_format=torch.channels_last)
    for name, layer in list(generator.named_modules()):
        if type(layer) is GroupNorm:
            generator.set_submodule(name, ChannelsLastNorm(layer).eval())
        elif type(layer) is nn.Conv2d and _is_plain(layer):
            narrowest = min(layer.in_channels, layer.out_channels)
            if layer.kernel_size == (3, 3) and narrowest >= FEWEST_WINOGRAD_CHANNELS:
                generator.set_submodule(name, WinogradConv(layer))
            elif layer.kernel_size == (7, 7) and layer.out_channels <= 4:
                generator.set_submodule(name, NarrowConv(layer))
            elif layer.kernel_size == (1, 1) and torch.backends.mkldnn.is_available():
                generator.set_submodule(name, PointwiseConv(layer))
