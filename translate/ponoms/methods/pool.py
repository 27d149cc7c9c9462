"""CycleGAN's history of earlier fakes, kept on the device and free of branches."""

import torch
from torch import Tensor, nn

CAPACITY = 50


class ImagePool(nn.Module):
    images: Tensor
    filled: Tensor

    def __init__(self, batch_size: int, channels: int, size: int) -> None:
        super().__init__()
        # Whole batches, so that a step either fills or swaps.
        capacity = -(-CAPACITY // batch_size) * batch_size
        self.register_buffer("images", torch.zeros(capacity, channels, size, size))
        self.register_buffer("filled", torch.zeros((), dtype=torch.long))

    @torch.no_grad()
    def forward(self, fakes: Tensor) -> Tensor:
        """Store the fakes until full; from then on swap each for an old one half the time."""
        count, capacity, device = len(fakes), len(self.images), fakes.device
        fakes = fakes.to(self.images.dtype)
        full = self.filled >= capacity
        random_slots = torch.rand(capacity, device=device).argsort()[:count]
        slots = torch.where(full, random_slots, self.filled + torch.arange(count, device=device))
        swap = full & (torch.rand(count, 1, 1, 1, device=device) < 0.5)
        old = self.images.index_select(0, slots)
        self.images.index_copy_(0, slots, torch.where(swap | ~full, fakes, old))
        self.filled.add_(count).clamp_(max=capacity)
        return torch.where(swap, old, fakes)
