"""All that judges one domain's images: discriminator, critic, augmentation and pool."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from ponoms.methods.diff_augment import diff_augment
from ponoms.methods.frozen_networks import FrozenNetworks
from ponoms.methods.step_tools import Losses, StepTools, total
from ponoms.networks.critics import make_critic
from ponoms.settings.recipe import Recipe

GanLoss = Callable[[Tensor, float], Tensor]

CRITIC_REAL_TARGET = 0.8


def adversarial_weights(recipe: Recipe) -> dict[str, float]:
    if recipe.recipe != "quick":
        return {"gan": 1.0, "critic": 0.5}
    return {"gan": 0.5 if recipe.generator == "light" else 1.0, "critic": 2.0}


def least_squares(scores: Tensor, target: float) -> Tensor:
    return (scores.float() - target).square().mean()


def cross_entropy(scores: Tensor, target: float) -> Tensor:
    scores = scores.float()
    return functional.binary_cross_entropy_with_logits(scores, torch.full_like(scores, target))


@dataclass(frozen=True)
class View:
    """Real and fake images as the adversary sees them, worked out once for both updates."""

    real: Tensor
    fake: Tensor
    real_tokens: Tensor | None
    fake_tokens: Tensor | None
    source_tokens: Tensor | None  # of the images that the fakes were made from


class Adversary(nn.Module):
    def __init__(
        self,
        discriminator: nn.Module,
        loss: GanLoss,
        recipe: Recipe,
        frozen: FrozenNetworks,
        *,
        pool: nn.Module | None = None,
        halved: bool = True,
    ) -> None:
        super().__init__()
        self.discriminator, self.loss, self.frozen = discriminator, loss, frozen
        self.augments, self.scale = recipe.diff_augment, 0.5 if halved else 1.0
        self.pool = pool or nn.Identity()
        self.critic = make_critic(recipe.critic_taps) if recipe.critic else None

    def look(
        self,
        real: Tensor,
        fake: Tensor,
        condition: Tensor | None = None,
        source: Tensor | None = None,
    ) -> View:
        """The discriminator sees `condition` beside each image, and DINOv2 also sees `source`."""
        if self.augments:
            real, fake, condition, source = diff_augment(real, fake, condition, source)
        dino, real_tokens = self.frozen.dino, self.frozen.real_tokens
        of_real, of_fake = (real_tokens(real), dino(fake)) if dino else (None, None)
        if condition is not None:
            real, fake = (torch.cat([condition, image], 1) for image in (real, fake))
        return View(real, fake, of_real, of_fake, None if source is None else real_tokens(source))

    def generator_losses(self, view: View) -> Losses:
        terms = {"gan": self._over_scales(self.discriminator(view.fake), 1.0)}
        if self.critic is not None:
            terms["critic"] = self._critic_loss(view.fake_tokens, 1.0)
        return terms

    def discriminator_losses(self, view: View, tools: StepTools) -> Losses:
        real, fake = tools.each(self.discriminator, view.real, self.pool(view.fake.detach()))
        both = self._over_scales(real, 1.0) + self._over_scales(fake, 0.0)
        terms = {"discriminator": self.scale * both}
        if self.critic is not None and view.fake_tokens is not None:
            terms["critic_head"] = self._critic_loss(
                view.real_tokens, CRITIC_REAL_TARGET
            ) + self._critic_loss(view.fake_tokens.detach(), 0.0)
        return terms

    def _over_scales(self, scores: list[Tensor], target: float) -> Tensor:
        return total({str(scale): self.loss(x, target) for scale, x in enumerate(scores)})

    def _critic_loss(self, tokens: Tensor | None, target: float) -> Tensor:
        assert self.critic is not None and tokens is not None
        return cross_entropy(self.critic(tokens), target)
