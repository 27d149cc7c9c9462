"""The pretrained networks behind the scores. Each takes images in [-1, 1]."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from ponoms.basics.errors import PonomsError
from ponoms.networks.colour import ImageNetInput, as_three_channels
from ponoms.networks.dino import Dino
from ponoms.networks.pretrained import hub_weights, load_frozen, url_weights
from ponoms.settings.metrics import WeightFiles


class ResNet50(nn.Module):
    def __init__(self, weights: Path | None) -> None:
        import timm

        super().__init__()
        repository, file_setting = "timm/resnet50.a1_in1k", "resnet50_weights"
        tensors = hub_weights(repository, weights, file_setting)
        self.prepare, self.trunk = ImageNetInput(), timm.create_model("resnet50", num_classes=0)
        load_frozen(self.trunk, tensors, repository, file_setting)

    def forward(self, images: Tensor) -> Tensor:
        images = functional.interpolate(images, (224, 224), mode="bilinear", antialias=True)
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


def _lpips(weights: Path | None) -> nn.Module:
    from ponoms.networks.perceptual import Lpips

    return Lpips("alex", weights)


NETWORKS: dict[str, Callable[[WeightFiles], nn.Module]] = {
    "lpips": lambda files: _lpips(files.alexnet_weights),
    "inception": lambda files: Inception(files.inception_weights),
    "dino": lambda files: DinoSummary(files.dino_weights),
    "resnet50": lambda files: ResNet50(files.resnet50_weights),
}
