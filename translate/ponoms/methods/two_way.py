"""The step of methods whose two directions are mirror images."""

from torch import Tensor

from ponoms.methods.adversarial import AdversarialMethod
from ponoms.methods.adversary import View
from ponoms.methods.step_tools import Losses, StepTools, merged, total


class TwoWayMethod(AdversarialMethod):
    two_way = True

    def one_way(
        self, a: str, b: str, real_a: Tensor, real_b: Tensor, tools: StepTools
    ) -> tuple[Losses, View]:
        """The generators' terms from side `a` to side `b`, and what `b`'s adversary saw."""
        raise NotImplementedError

    def step(self, real_a: Tensor, real_b: Tensor, tools: StepTools) -> Losses:
        (terms_b, view_b), (terms_a, view_a) = tools.both(
            lambda: self.one_way("a", "b", real_a, real_b, tools),
            lambda: self.one_way("b", "a", real_b, real_a, tools),
        )
        terms = merged(terms_b, terms_a)
        tools.update("generators", self.weighted(terms))

        discriminator_terms = merged(
            *tools.both(
                lambda: self.adversaries["b"].discriminator_losses(view_b, tools),
                lambda: self.adversaries["a"].discriminator_losses(view_a, tools),
            )
        )
        tools.update("discriminators", total(discriminator_terms))
        return terms | discriminator_terms
