"""The pretrained networks behind the scores. Each takes images in [-1, 1]."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from ponoms.basics.errors import PonomsError
from ponoms.networks.colour import ImageNetInput, as_three_channels
from ponoms.networks.dino import Dino
from ponoms.networks.pretrained import hub_weights, load_frozen, url_weights
from ponoms.settings.metrics import WeightFiles


class TimmFeatures(nn.Module):
    """What an ImageNet classifier sees before its last layer."""

    def __init__(self, repository: str, weights: Path | None, file_setting: str) -> None:
        import timm

        super().__init__()
        tensors = hub_weights(repository, weights, file_setting)
        self.trunk: Any = timm.create_model(repository.removeprefix("timm/"), num_classes=0)
        load_frozen(self.trunk, tensors, repository, file_setting)
        stated: Any = self.trunk.pretrained_cfg
        self.size, self.prepare = (
            stated["input_size"][1:],
            ImageNetInput(stated["mean"], stated["std"]),
        )

    def forward(self, images: Tensor) -> Tensor:
        images = functional.interpolate(images, self.size, mode="bilinear", antialias=True)
        return self.trunk(self.prepare(images))


class Inception(nn.Module):
    def __init__(self, weights: Path | None) -> None:
        from torch_fidelity import feature_extractor_inceptionv3 as fidelity

        super().__init__()
        tensors = url_weights("Inception", fidelity.URL_INCEPTION_V3, weights, "inception_weights")
        # torch-fidelity unpickles freely, so it gets only what has passed the restricted reader.
        with tempfile.TemporaryDirectory() as folder:
            torch.save(tensors, cleaned := f"{folder}/inception.pth")
            try:
                self.trunk = fidelity.FeatureExtractorInceptionV3(
                    "inception-v3-compat", ["2048"], cleaned
                )
            except (RuntimeError, TypeError, AttributeError) as error:
                raise PonomsError(f"{weights} does not hold the FID Inception weights.") from error

    def forward(self, images: Tensor) -> Tensor:
        pixels = ((as_three_channels(images) + 1) * 127.5).round().to(torch.uint8)
        return self.trunk(pixels)[0]


class DinoSummary(nn.Module):
    """The class token."""

    def __init__(self, weights: Path | None) -> None:
        super().__init__()
        self.tokens = Dino(224, weights)

    def forward(self, images: Tensor) -> Tensor:
        return self.tokens(images)[:, -1, 0]


def _lpips(trunk: Literal["alex", "vgg"], weights: Path | None) -> nn.Module:
    from ponoms.networks.perceptual import Lpips

    return Lpips(trunk, weights)


NETWORKS: dict[str, Callable[[WeightFiles], nn.Module]] = {
    "lpips": lambda files: _lpips("alex", files.alexnet_weights),
    "vgg": lambda files: _lpips("vgg", files.vgg_weights),
    "inception": lambda files: Inception(files.inception_weights),
    "dino": lambda files: DinoSummary(files.dino_weights),
    "resnet50": lambda files: TimmFeatures(
        "timm/resnet50.a1_in1k", files.resnet50_weights, "resnet50_weights"
    ),
    "inception_v3": lambda files: TimmFeatures(
        "timm/inception_v3.tv_in1k", files.inception_v3_weights, "inception_v3_weights"
    ),
}
