"""The pretrained networks that a recipe needs. Twins share them."""

from collections import deque
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ponoms.basics.errors import Phrase
from ponoms.networks import light_encoder
from ponoms.networks.dino import Dino
from ponoms.networks.pretrained import WeightsUnavailable, hub_weights
from ponoms.settings.recipe import Recipe

MOST_REAL_VIEWS = 4  # in one step of any method

Views = deque[tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class FrozenNetworks:
    """No save holds `dino` or `lpips`. The encoder's weights become part of the generators."""

    dino: Dino | None = None
    lpips: nn.Module | None = None
    encoder_weights: dict[str, Tensor] | None = None
    recent_views: Views | None = None  # twins look only once at the same real images

    @staticmethod
    def for_recipe(
        recipe: Recipe, device: torch.device, with_encoder: bool = True
    ) -> "FrozenNetworks":
        dino = lpips = encoder = None
        try:
            if "dino" in recipe.trained_against:
                dino = Dino(recipe.dino_size, recipe.dino_weights, recipe.dino_blocks).to(device)
            if "lpips" in recipe.trained_against:
                from ponoms.networks.perceptual import Lpips

                lpips = Lpips("vgg", recipe.vgg_weights).to(device)
        except WeightsUnavailable as error:
            raise error.or_else(
                Phrase("Or train without them: {recipe}.", recipe="paper")
            ) from error
        try:
            if recipe.encoder == "imagenet" and with_encoder:
                source = (
                    light_encoder.REPOSITORY,
                    recipe.resnet18_weights,
                    light_encoder.FILE_SETTING,
                )
                encoder = light_encoder.imagenet_encoder(hub_weights(*source))
        except WeightsUnavailable as error:
            raise error.or_else(
                Phrase("Or train without them: {encoder}.", encoder="scratch")
            ) from error
        # Telling that two twins show the same images reads their values: not for a GPU.
        views: Views | None = deque(maxlen=MOST_REAL_VIEWS) if device.type == "cpu" else None
        return FrozenNetworks(dino, lpips, encoder, views)

    def networks(self) -> list[nn.Module]:
        return [network for network in (self.dino, self.lpips) if network is not None]

    def forget(self) -> None:
        if self.recent_views is not None:
            self.recent_views.clear()

    def real_tokens(self, images: Tensor) -> Tensor:
        """DINOv2's tokens of images that need no gradient."""
        assert self.dino is not None and not images.requires_grad
        if self.recent_views is None:
            return self.dino(images)
        for seen, tokens in self.recent_views:
            if torch.equal(seen, images):
                return tokens
        tokens = self.dino(images)
        self.recent_views.append((images.clone(), tokens))
        return tokens
