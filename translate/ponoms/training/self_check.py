"""Telling whether an accelerated step does what the plain one does."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn

from ponoms.basics.devices import reseed
from ponoms.data.batches import Batch
from ponoms.methods.base import Method
from ponoms.training.learner import Learner
from ponoms.training.step import Acceleration, RunStep, Step

# A difference may be its floor, plus MARGIN times what harmless changes do to the plain step.
FLOORS = {
    "value": 0.03,
    "gradient's direction": 0.1,
    "gradient's size": 0.2,
    "update's direction": 0.3,  # Adam and Muon make whole steps of gradients that are mere noise
    "update's size": 0.2,
}
MARGIN = 4
OTHER_DRAWS = 4
FAINT_LOSS = 0.05  # differences in smaller terms are measured against this
# Steps of a run of 4. Their rates differ, so a rate that a graph has frozen shows.
STEPS, LENGTH = (0, 3), 4

Differences = dict[tuple[str, str], float]  # by subject and aspect


@dataclass(frozen=True)
class Outcome:
    losses: dict[str, float]
    vectors: dict[tuple[str, str], Tensor]  # by network, its gradient and its update
    next_draw: float  # tells whether the step took the same random numbers

    def apart_from(self, plain: "Outcome") -> Differences:
        found = {
            (f"the {name} loss", "value"): abs(self.losses[name] - value)
            / max(abs(value), FAINT_LOSS)
            for name, value in plain.losses.items()
        }
        for (name, kind), theirs in plain.vectors.items():
            ours = self.vectors[name, kind]
            sizes = [math.sqrt(float(x.square().sum())) + 1e-30 for x in (ours, theirs)]
            # For vectors of length 1, this is 1 − cosine.
            turn = float((ours / sizes[0] - theirs / sizes[1]).square().sum()) / 2
            found[name, f"{kind}'s size"] = abs(math.log(sizes[0] / sizes[1]))
            found[name, f"{kind}'s direction"] = turn
        return found


class Reference:
    """What the plain step makes of each batch, from the learner's present state."""

    def __init__(self, learner: Learner, batches: Sequence[Batch]) -> None:
        self.learner, self.batches = learner, batches
        self.plain_step = Step(learner, Acceleration())
        with learner.undone():
            _wake(learner)
            self.start = learner.snapshot()
            self.plain = [self._outcome(self.plain_step, index) for index in range(len(batches))]
            self.by_rounding = _largest(self._apart(rounded=True))

    def disagreement(
        self, step: RunStep, replays: int = 1, learner: Learner | None = None
    ) -> str | None:
        """Name the first thing that is further from the plain step than can be explained.

        `learner` is the step's, if that is a copy on another device.
        """
        with self.learner.undone():
            outcomes = (self._outcome(step, n, learner=learner) for n in range(replays))
            pairs = [*zip(outcomes, self.plain, strict=False)]
            noise = self.by_rounding
            other_draws = any(ours.next_draw != plain.next_draw for ours, plain in pairs)
            if other_draws or _has_dropout(self.learner.method):
                noise = _largest([noise, self.by_chance])
        for ours, plain in pairs:
            for (subject, aspect), amount in ours.apart_from(plain).items():
                allowed = FLOORS[aspect] + MARGIN * noise[subject, aspect]
                if not amount <= allowed:  # also where it is not a number
                    return f"{subject}: its {aspect} is off by {amount:.2g}, over {allowed:.2g}"
        return None

    @cached_property
    def by_chance(self) -> Differences:
        """What other random numbers do to the plain step."""
        return _largest([x for draw in range(OTHER_DRAWS) for x in self._apart(draw=1 + draw)])

    def _apart(self, draw: int = 0, rounded: bool = False) -> list[Differences]:
        return [
            self._outcome(self.plain_step, index, draw, rounded).apart_from(plain)
            for index, plain in enumerate(self.plain)
        ]

    def _outcome(
        self,
        step: RunStep,
        index: int,
        draw: int = 0,
        rounded: bool = False,
        learner: Learner | None = None,
    ) -> Outcome:
        learner, batch = learner or self.learner, self.batches[index]
        learner.restore(self.start)
        if rounded:
            batch = batch._replace(a=batch.a.bfloat16().float(), b=batch.b.bfloat16().float())
            for weight in learner.method.parameters():
                weight.data.copy_(weight.bfloat16())
        networks = _trained_matrices(learner.method)
        before = {name: _joined(weights) for name, weights in networks.items()}
        learner.begin_step(STEPS[index], LENGTH)
        for device in {learner.world.device, self.learner.world.device}:
            reseed(device, index, draw)
        values = step(*batch).tolist()
        vectors = {}
        for name, weights in networks.items():
            gradients = [torch.zeros_like(w) if w.grad is None else w.grad for w in weights]
            vectors[name, "gradient"] = _joined(gradients)
            vectors[name, "update"] = _joined(weights) - before[name]
        next_draw = torch.rand((), device=learner.world.device).item()
        return Outcome(dict(zip(step.terms, values, strict=True)), vectors, next_draw)


def _trained_matrices(method: Method) -> dict[str, list[Tensor]]:
    """List the weights by network. A bias before a norm has only rounding error for a gradient."""
    generators: dict[str, nn.Module] = {f"generators.{k}": g for k, g in method.generators.items()}
    return {
        name: [
            weight for weight in network.parameters() if weight.requires_grad and weight.ndim > 1
        ]
        for name, network in (generators | method.judging_networks()).items()
    }


@torch.no_grad()
def _wake(learner: Learner) -> None:
    """Give values to layers that start at zero, which would hide the gradients before them."""
    reseed(learner.world.device, learner.config.seed)
    for weights in _trained_matrices(learner.method).values():
        for weight in weights:
            if not weight.any():
                weight.normal_(0, 0.2 / math.sqrt(weight[0].numel()))


def _has_dropout(method: nn.Module) -> bool:
    """Tell if it has dropout, whose draws change with the batch, the type or the layout."""
    return any(isinstance(layer, nn.Dropout) for layer in method.modules())


def _joined(tensors: list[Tensor]) -> Tensor:
    return torch.cat([tensor.detach().flatten() for tensor in tensors]).cpu()


def _largest(differences: list[Differences]) -> Differences:
    return {key: max(found[key] for found in differences) for key in differences[0]}
