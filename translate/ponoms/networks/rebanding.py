"""Loading a generator's weights into one for other numbers of bands."""

import torch
from torch import Tensor, nn

from ponoms.networks.colour import with_bands


def load_with_other_bands(generator: nn.Module, tensors: dict[str, Tensor], last: Tensor) -> None:
    """The new generator does what the old one does after a call of `with_bands`. `last`, new × old
    channels, mixes its outputs."""
    fitted = {key: t.float() if t.is_floating_point() else t for key, t in tensors.items()}
    for name, conv in generator.named_modules():
        if not isinstance(conv, nn.Conv2d | nn.ConvTranspose2d):
            continue
        weight, bias = f"{name}.weight", f"{name}.bias"
        out_axis, in_axis = (1, 0) if conv.transposed else (0, 1)
        old_outputs, old_inputs = (fitted[weight].shape[axis] for axis in (out_axis, in_axis))
        if old_inputs != conv.in_channels:
            fitted[weight] = _mixed(
                fitted[weight], in_axis, band_mixer(conv.in_channels, old_inputs).T
            )
        if old_outputs != conv.out_channels:
            per_band = conv.out_channels // len(last)  # four before a pixel shuffle
            mixer = torch.kron(last, torch.eye(per_band))
            fitted[weight] = _mixed(fitted[weight], out_axis, mixer)
            if bias in fitted:
                fitted[bias] = mixer @ fitted[bias]
    generator.load_state_dict(fitted)


def band_mixer(before: int, after: int) -> Tensor:
    """`with_bands` as a matrix."""
    return with_bands(torch.eye(before), after).T.contiguous()


def _mixed(weight: Tensor, axis: int, mixer: Tensor) -> Tensor:
    return torch.tensordot(mixer, weight, ([1], [axis])).movedim(0, axis)
