"""All that judges one domain's images: discriminator, critic, augmentation and pool."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from ponoms.methods.base import Losses, StepTools, total
from ponoms.methods.diff_augment import diff_augment
from ponoms.methods.judges import Judges
from ponoms.methods.recipe import Recipe
from ponoms.networks.dino import FEATURES

GanLoss = Callable[[Tensor, float], Tensor]

CRITIC_REAL_TARGET = 0.8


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


class Adversary(nn.Module):
    def __init__(
        self,
        discriminator: nn.Module,
        loss: GanLoss,
        recipe: Recipe,
        judges: Judges,
        *,
        pool: nn.Module | None = None,
        halved: bool = True,
    ) -> None:
        super().__init__()
        self.discriminator, self.loss, self.judges = discriminator, loss, judges
        self.augments, self.scale = recipe.diff_augment, 0.5 if halved else 1.0
        self.pool = pool or nn.Identity()
        self.critic = (
            nn.Sequential(nn.Linear(FEATURES, 256), nn.LeakyReLU(0.2), nn.Linear(256, 1))
            if recipe.critic
            else None
        )

    def look(self, real: Tensor, fake: Tensor, *condition: Tensor) -> View:
        if self.augments:
            real, fake, *changed = diff_augment(real, fake, *condition)
            condition = tuple(changed)
        dino = self.judges.dino
        tokens = (dino(real), dino(fake)) if dino else (None, None)
        if condition:
            real, fake = (torch.cat([*condition, image], 1) for image in (real, fake))
        return View(real, fake, *tokens)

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
        return cross_entropy(self.critic(tokens[:, -1]), target)
