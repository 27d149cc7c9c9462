"""The frozen networks that a recipe trains against. Twins share them, and no save holds them."""

from dataclasses import dataclass

import torch
from torch import nn

from ponoms.errors import PonomsError
from ponoms.methods.recipe import Recipe
from ponoms.networks.dino import Dino
from ponoms.networks.pretrained import WeightsUnavailable


@dataclass(frozen=True)
class Judges:
    dino: nn.Module | None = None
    lpips: nn.Module | None = None

    @staticmethod
    def for_recipe(recipe: Recipe, device: torch.device) -> "Judges":
        dino = lpips = None
        try:
            if "dino" in recipe.trained_against:
                dino = Dino(recipe.dino_size, recipe.dino_weights).to(device)
            if "lpips" in recipe.trained_against:
                from ponoms.networks.perceptual import Lpips

                lpips = Lpips("vgg", recipe.vgg_weights).to(device)
        except WeightsUnavailable as error:
            raise PonomsError(f"{error}, or train without them: --recipe paper.") from error
        return Judges(dino, lpips)

    def networks(self) -> dict[str, nn.Module]:
        return {name: network for name, network in vars(self).items() if network is not None}
