"""Muon (Jordan and others, 2024): momentum, with each weight matrix's update made orthogonal."""

from collections import defaultdict

import torch
from torch import Tensor, nn

from ponoms.basics.devices import has_bfloat16

MOMENTUM = 0.8  # the usual 0.95 lags behind an adversary that keeps moving
NEWTON_SCHULZ, ITERATIONS = (3.4445, -4.7750, 2.0315), 5
NARROWEST = 8


def suits_muon(parameter: Tensor) -> bool:
    """Biases, norms and the heads to a few bands have too few directions to even out."""
    return parameter.ndim > 1 and min(parameter.flatten(1).shape) >= NARROWEST


def orthogonalised(matrices: Tensor) -> Tensor:
    """Bring each matrix's singular values near 1.

    timm's iteration hands empty tensors to `baddbmm`, from which MPS takes NaN up to torch 2.13
    (pytorch 187521).
    """
    is_tall, (a, b, c) = matrices.shape[1] > matrices.shape[2], NEWTON_SCHULZ
    x = matrices.mT if is_tall else matrices
    x = (x / x.norm(2, (1, 2), keepdim=True).clamp(min=1e-7)).contiguous()
    for _ in range(ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.mT if is_tall else x


class Muon(torch.optim.Optimizer):
    """A step moves each weight by about `lr` (root mean square), so one rate serves Adam too.

    torch's own Muon takes no convs, and always works in bfloat16, which most CPUs only emulate.
    """

    def __init__(
        self, weights: list[nn.Parameter], lr: float | Tensor, weight_decay: float
    ) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})
        self.precision = torch.bfloat16 if has_bfloat16(weights[0].device) else torch.float32
        self.by_shape: dict[torch.Size, list[Tensor]] = defaultdict(list)
        for weight in weights:
            self.state[weight] = {"momentum": torch.zeros_like(weight)}
            self.by_shape[weight.shape].append(weight)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        rate, decay = (self.param_groups[0][key] for key in ("lr", "weight_decay"))
        for weights in self.by_shape.values():
            directions = torch.stack([self._nesterov(weight).flatten(1) for weight in weights])
            orthogonal = orthogonalised(directions.to(self.precision))
            scale = rate * max(directions.shape[1:]) ** 0.5
            for weight, move in zip(weights, orthogonal.float() * scale, strict=True):
                if decay:  # not in the gradient, where it would become a whole step towards zero
                    weight.mul_(1 - rate * decay)
                weight.sub_(move.reshape(weight.shape))

    def _nesterov(self, weight: Tensor) -> Tensor:
        assert weight.grad is not None
        momentum = self.state[weight]["momentum"].lerp_(weight.grad, 1 - MOMENTUM)
        return weight.grad.lerp(momentum, MOMENTUM)
