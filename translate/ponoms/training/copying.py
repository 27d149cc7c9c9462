"""A generator that draws from scratch first learns to give back its input. That needs no
adversary, so such a step costs a fraction of the others."""

from collections.abc import Iterable, Iterator
from itertools import islice

import torch
from torch import Tensor
from torch.nn.functional import instance_norm, l1_loss

from ponoms.basics.progress import progress_bar
from ponoms.methods.base import Group
from ponoms.networks.architecture import Generator
from ponoms.networks.colour import with_bands
from ponoms.networks.resampling import antialiased
from ponoms.settings.recipe import Recipe
from ponoms.training.optimisers import make_optimisers, rate_factor, set_rates
from ponoms.weights.model_file import ModelSpec

RATE = 3e-3
SIDE = 64


def learn_to_copy(
    generators: list[Generator],
    batches: Iterator[tuple[Tensor, Tensor]],
    spec: ModelSpec,
    recipe: Recipe,
) -> None:
    there, *back = generators
    if spec.a.channels == spec.b.channels:  # then one lesson serves both directions
        _teach(there, map(torch.cat, batches), spec.b.channels, recipe)
        for generator in back:
            generator.load_state_dict(there.state_dict())
        return
    _teach(there, (a for a, _ in batches), spec.b.channels, recipe)
    for generator in back:
        _teach(generator, (b for _, b in batches), spec.a.channels, recipe)


def _teach(generator: Generator, batches: Iterable[Tensor], bands: int, recipe: Recipe) -> None:
    """`bands` is the number of the output's."""
    trained = [weight for weight in generator.parameters() if weight.requires_grad]
    group = Group(trained, adam_only=generator.adam_parameters(), adam_factor=recipe.head_rate)
    optimisers = make_optimisers(recipe.optimizer, group, weight_decay=0, fused=False)
    with progress_bar(recipe.copying_steps, "Learning to copy", "step", leave=False) as bar:
        for step, images in enumerate(islice(batches, recipe.copying_steps)):
            small = antialiased(images, min(images.shape[2], SIDE))
            _loss(generator, small, with_bands(small, bands)).backward()
            set_rates(optimisers, group, RATE * rate_factor(step, recipe.copying_steps))
            for optimiser in optimisers.values():
                optimiser.step()
            generator.zero_grad()
            bar.update()


def in_palette(images: Tensor, style: Tensor) -> Tensor:
    """Give images the brightness, tint, contrast and balance that eight numbers state."""
    brightness, tint, contrast, balance = style[..., None, None].split([1, 3, 1, 3], 1)
    bands = images.shape[1]
    mean = 0.2 * brightness + 0.1 * with_bands(tint, bands)
    spread = 0.35 * (0.2 * contrast + 0.15 * with_bands(balance, bands)).exp()
    return (instance_norm(images, eps=1e-2) * spread + mean).clamp(-1, 1)


def _loss(generator: Generator, images: Tensor, copies: Tensor) -> Tensor:
    if not generator.style_size:
        return l1_loss(generator(images), copies)
    # Styles start as palettes. Left to itself, a short run learns to ignore them.
    style = torch.randn(len(images), generator.style_size, device=images.device)
    copies = in_palette(copies, style)
    found = generator.encode_style(copies)
    return l1_loss(generator(images, style), copies) + l1_loss(found, style)
