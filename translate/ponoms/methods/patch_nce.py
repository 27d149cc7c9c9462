"""CUT's contrastive loss: each output patch must pick out the input patch at its own place."""

import torch
from torch import Tensor, nn
from torch.nn import functional

POSITIONS = 256
WIDTH = 256
TEMPERATURE = 0.07


class PatchNCE(nn.Module):
    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        self.heads = nn.ModuleList(
            nn.Sequential(nn.Linear(width, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH))
            for width in widths
        )

    def forward(self, of_input: list[Tensor], of_output: list[Tensor]) -> Tensor:
        losses = []
        for head, source, result in zip(self.heads, of_input, of_output, strict=True):
            places = torch.rand(source.shape[2:].numel(), device=source.device).argsort()[
                :POSITIONS
            ]
            with torch.no_grad():
                keys = _embed(head, source, places)
            logits = (_embed(head, result, places) @ keys.mT).float() / TEMPERATURE
            losses.append(-logits.log_softmax(2).diagonal(dim1=1, dim2=2).mean())
        return torch.stack(losses).mean()


def _embed(head: nn.Module, features: Tensor, places: Tensor) -> Tensor:
    picked = features.flatten(2).index_select(2, places).mT
    return functional.normalize(head(picked).float(), dim=-1, eps=1e-7)
