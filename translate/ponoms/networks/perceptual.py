"""LPIPS from the `lpips` package, always with its real trunk."""

import warnings
from pathlib import Path
from typing import Literal

import lpips
from torch import Tensor
from torch.nn import functional
from torchvision.models import AlexNet_Weights

from ponoms.networks.blocks import CompiledUnit
from ponoms.networks.colour import as_three_channels
from ponoms.networks.pretrained import hub_weights, load_frozen, read_tensors, url_weights

SMALLEST_SIDE = 32  # below this, AlexNet's last layers have no positions left

VGG = "timm/vgg16.tv_in1k"  # torchvision's weights


class Lpips(CompiledUnit):
    """The distance of each pair of images in [-1, 1]. `weights` is torchvision's file."""

    def __init__(self, trunk: Literal["alex", "vgg"], weights: Path | None = None) -> None:
        super().__init__()
        if trunk == "vgg":
            name, file_setting = "VGG-16", "vgg_weights"
            published = hub_weights(VGG, weights, file_setting)
        else:
            name, file_setting = "AlexNet", "alexnet_weights"
            url = AlexNet_Weights.IMAGENET1K_V1.url
            published = url_weights(f"{name} (for LPIPS)", url, weights, file_setting)
        with warnings.catch_warnings(action="ignore"):  # it uses torchvision's old arguments
            self.metric = lpips.LPIPS(net=trunk, pnet_rand=True, pretrained=False, verbose=False)
        heads = read_tensors(Path(lpips.__file__).with_name("weights") / f"v0.1/{trunk}.pth")
        for number, head in enumerate(self.metric.lins):
            load_frozen(
                head,
                {"model.1.weight": heads[f"lin{number}.model.1.weight"]},
                "LPIPS",
                file_setting,
            )
        # The package cuts torchvision's `features` into slices but keeps the layers' numbers.
        sliced = {
            key: published[source]
            for key in self.metric.net.state_dict()
            if (source := "features." + key.partition(".")[2]) in published
        }
        load_frozen(self.metric.net, sliced, name, file_setting)
        self.eval().requires_grad_(False)

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        pair = [as_three_channels(first), as_three_channels(second)]
        if (side := min(first.shape[2:])) < SMALLEST_SIDE:
            pair = [functional.interpolate(x, scale_factor=-(-SMALLEST_SIDE // side)) for x in pair]
        return self.metric(*pair).flatten()
