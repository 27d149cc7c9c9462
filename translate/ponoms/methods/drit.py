"""DRIT (Lee, Tseng, Huang, Singh and Yang, 2018)."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.func import functional_call
from torch.nn.functional import l1_loss

from ponoms.methods.adversary import Adversary, View, cross_entropy
from ponoms.methods.base import Group
from ponoms.methods.frozen_networks import FrozenNetworks
from ponoms.methods.step_tools import Losses, StepTools, merged, total
from ponoms.methods.styled import StyledMethod, sameness
from ponoms.networks.by_name import ByName
from ponoms.networks.drit import ContentDiscriminator, DritGenerator
from ponoms.networks.styled import STYLE_SIZE, Content
from ponoms.settings.recipe import Recipe
from ponoms.weights.model_file import ModelSpec

OTHER = {"a": "b", "b": "a"}


@dataclass(frozen=True)
class Encoded:
    image: Tensor
    content: Content
    mean: Tensor
    log_variance: Tensor
    attribute: Tensor


class Drit(StyledMethod):
    generators: ByName[DritGenerator]
    generator = "drit"
    batches_per_step = 3  # two for the content discriminator alone, and one for everything

    def __init__(self, spec: ModelSpec, recipe: Recipe, frozen: FrozenNetworks) -> None:
        super().__init__(spec, recipe, frozen)
        self.generators["b_to_a"].share_blocks_with(self.generators["a_to_b"])
        self.content_discriminator = ContentDiscriminator(spec.architecture, spec.size)
        # One critic for each domain, as in the other methods.
        kinds = {
            "random": (recipe, frozen),
            "swapped": (recipe.model_copy(update={"critic": False}), FrozenNetworks()),
        }
        for side, domain in (("a", spec.a), ("b", spec.b)):
            for kind, settings in kinds.items():
                judge = self.new_discriminator(spec, domain.channels)
                adversary = Adversary(judge, cross_entropy, *settings, halved=False)
                self.adversaries[f"{kind}_{side}"] = adversary

    @classmethod
    def default_weights(cls, recipe: Recipe) -> dict[str, float]:
        weights = {"content_gan": 1.0, "cycle": 10.0, "image": 10.0, "latent": 10.0}
        if recipe.recipe == "quick":
            weights |= {"content_gan": 0.1, "cycle": 1.0, "image": 2.0, "latent": 0.3}
        return super().default_weights(recipe) | weights | {"kl": 0.01, "content_l2": 0.01}

    def groups(self) -> dict[str, Group]:
        parameters = [*self.content_discriminator.parameters()]
        return super().groups() | {"content": self.judging_group(parameters, 0.4, clip=5.0)}

    def step(self, real_a: Tensor, real_b: Tensor, tools: StepTools) -> Losses:
        *early, (real_a, real_b) = zip(real_a.chunk(3), real_b.chunk(3), strict=True)
        for early_a, early_b in early:
            with torch.no_grad():
                content_a = self._from("a").content(early_a)
                content_b = self._from("b").content(early_b)
            self._update_content_discriminator(content_a, content_b, tools)

        a, b = tools.both(lambda: self._encode("a", real_a), lambda: self._encode("b", real_b))
        content_loss = self._update_content_discriminator(a.content, b.content, tools)
        (terms_b, views_b, fake_b), (terms_a, views_a, fake_a) = tools.both(
            lambda: self._translate("b", a, b), lambda: self._translate("a", b, a)
        )
        # Swapping the attributes a second time has to bring both images back.
        again_a, again_b = tools.both(
            lambda: self._encode("a", fake_a), lambda: self._encode("b", fake_b)
        )
        rec_a, rec_b = tools.both(
            lambda: self._into("a").decode(again_b.content, again_a.attribute),
            lambda: self._into("b").decode(again_a.content, again_b.attribute),
        )
        terms = merged(terms_a, terms_b, {"cycle": l1_loss(rec_a, real_a) + l1_loss(rec_b, real_b)})
        tools.update("generators", self.weighted(terms))

        views = (views_a | views_b).items()
        judged = merged(*(self.adversaries[k].discriminator_losses(v, tools) for k, v in views))
        tools.update("discriminators", total(judged))
        return terms | judged | {"content_discriminator": content_loss}

    def _from(self, side: str) -> DritGenerator:
        return self.generators[f"{side}_to_{OTHER[side]}"]

    def _into(self, side: str) -> DritGenerator:
        return self._from(OTHER[side])

    def _encode(self, side: str, image: Tensor) -> Encoded:
        mean, log_variance = self._into(side).style(image).float().chunk(2, 1)
        attribute = mean + torch.randn_like(mean) * (log_variance / 2).exp()
        return Encoded(image, self._from(side).content(image), mean, log_variance, attribute)

    def _translate(
        self, side: str, source: Encoded, target: Encoded
    ) -> tuple[Losses, dict[str, View], Tensor]:
        """All that is decoded into `side`, the domain of `target`."""
        generator = self._into(side)
        drawn = torch.randn_like(target.mean)
        swapped, random = (generator.decode(source.content, x) for x in (target.attribute, drawn))
        # Latent regression trains the decoder to show the attribute, not the encoder to find it.
        frozen = {name: weight.detach() for name, weight in generator.style.named_parameters()}
        found = functional_call(generator.style, frozen, random)[:, :STYLE_SIZE]
        divergence = target.mean.square() + target.log_variance.exp() - 1 - target.log_variance
        terms = {
            "image": l1_loss(generator.decode(target.content, target.attribute), target.image),
            "latent": l1_loss(found, drawn),
            "kl": divergence.sum(1).mean() / 2,
            "content_l2": target.content.code.float().square().mean(),
            "content_gan": cross_entropy(self.content_discriminator(target.content), 0.5),
        }
        if self.recipe.loss_weights.get("sameness"):
            terms["sameness"] = sameness(random, swapped, drawn - target.attribute.detach())
        plain, critical = f"swapped_{side}", f"random_{side}"
        views = {plain: self.adversaries[plain].look(target.image, swapped)}
        judge = self.adversaries[critical]
        judged, views[critical] = self.judged(side, judge, source.image, target.image, random)
        terms = merged(terms, self.adversaries[plain].generator_losses(views[plain]), judged)
        return terms, views, swapped

    def _update_content_discriminator(self, a: Content, b: Content, tools: StepTools) -> Tensor:
        scores_a, scores_b = (self.content_discriminator(x.detached()) for x in (a, b))
        loss = cross_entropy(scores_a, 0.0) + cross_entropy(scores_b, 1.0)
        tools.update("content", loss)
        return loss


METHOD = Drit
