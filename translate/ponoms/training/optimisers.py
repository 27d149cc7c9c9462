"""A parameter group's optimisers, with all their state made before the first step."""

import torch
from torch import Tensor
from torch.optim import Adam, Optimizer

from ponoms.methods.base import Group
from ponoms.settings.choices import OptimizerName
from ponoms.training.muon import Muon, suits_muon


def make_optimisers(
    choice: OptimizerName, group: Group, weight_decay: float, fused: bool
) -> dict[str, Optimizer]:
    """Make them under the names of their state in a save. Adam takes whatever Muon does not."""
    parameters, adam_only = group.parameters, set(group.adam_only)
    device = parameters[0].device
    fused = fused and device.type != "mps"
    capturable = fused and device.type == "cuda"
    rate = torch.zeros((), device=device) if capturable else 0.0
    for_muon = {p: choice == "muon" and suits_muon(p) and p not in adam_only for p in parameters}

    rest = [p for p in parameters if not for_muon[p]]
    adam = Adam(
        rest, rate, (0.5, 0.999), weight_decay=weight_decay, fused=fused, capturable=capturable
    )
    for parameter in rest:
        adam.state[parameter] = {
            "step": torch.zeros((), device=device if fused else "cpu"),
            "exp_avg": torch.zeros_like(parameter),
            "exp_avg_sq": torch.zeros_like(parameter),
        }
    if matrices := [p for p in parameters if for_muon[p]]:
        return {"adam": adam, "muon": Muon(matrices, rate, weight_decay)}
    return {"adam": adam}


def rate_factor(step: int, steps: int) -> float:
    """1 for the first half of a run, then linear down to 0 at its end."""
    return min(1.0, 2 * (1 - step / steps))


def set_rates(optimisers: dict[str, Optimizer], group: Group, rate: float) -> None:
    factors = {"adam": group.adam_factor} if "muon" in optimisers else {}
    for kind, optimiser in optimisers.items():
        set_rate(optimiser, rate * group.rate_factor * factors.get(kind, 1))


def set_rate(optimiser: Optimizer, rate: float) -> None:
    settings = optimiser.param_groups[0]
    if isinstance(settings["lr"], Tensor):  # a CUDA graph reads it from there
        settings["lr"].fill_(rate)
    else:
        settings["lr"] = rate
