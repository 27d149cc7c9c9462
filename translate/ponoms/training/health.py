"""Noticing early that a run has died: its output is constant, its input, or beside the point,
or its style encoder gives a constant."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from ponoms.basics.errors import Message, Phrase
from ponoms.data.domain import Domain
from ponoms.evaluation.pixel_scores import WEAKEST_CORRELATION, correlation
from ponoms.networks.architecture import Generator
from ponoms.networks.colour import with_bands
from ponoms.networks.styles import default_style
from ponoms.training.previews import Shown, preview_output
from ponoms.weights.model_file import Model

FIRST_CHECK = 50
SHORTEST_CHECKED = 20  # steps; a shorter run is a trial of the set-up
FAINT = 0.03  # as a share of what the real images show


def is_due(step: int, steps: int) -> bool:
    """Tell if a check is due: at step 50, at each doubling of that, and at the end."""
    doubled = step % FIRST_CHECK == 0 and (step // FIRST_CHECK).bit_count() == 1
    return doubled or step == steps >= SHORTEST_CHECKED


def symptoms(
    model: Model, real_a: Shown, real_b: Shown, device: torch.device, finished: bool
) -> Iterator[Message]:
    """List what is wrong with each direction's outputs, with a remedy."""
    a, b = model.spec.way()
    ways = [(False, real_a, real_b, f"{a} → {b}"), (True, real_b, real_a, f"{b} → {a}")]
    for reverse, real, other, name in ways[: 1 + model.spec.two_way]:
        generator, source, target = model.generator(reverse).to(device), real.images, other.images
        output = preview_output(model.spec, generator, real, default_style(generator))
        if has_collapsed(source, output, target):
            remedy = Phrase("Try a lower {lr}.")
            yield Message(f"the {name} output has collapsed to a constant", remedy)
        elif copies_its_input(source, output, target if model.spec.paired else None):
            yield Message(
                f"the {name} output has not left its input",
                Phrase(
                    "Try another {lr}, or lower {loss_weights} on the terms that hold it there."
                ),
            )
        elif finished and model.spec.paired and misses_its_target(output, other, model.spec.b):
            yield Message(
                f"the {name} output bears no relation to the previews' targets, whatever its "
                "losses say",
                "Check it with ponoms evaluate.",
            )
        if model.spec.styled and ignores_examples(generator, source, target):
            yield Message(
                f"the {name} output is the same for every style example, so its style encoder has "
                "died or goes unheeded",
                Phrase("Try a lower {lr}."),
            )


@torch.no_grad()
def ignores_examples(generator: Generator, source: Tensor, examples: Tensor) -> bool:
    """Tell if one input comes out alike in the styles of examples that differ in colour."""
    device = next(generator.parameters()).device
    styles = generator.encode_style(examples.to(device))
    outputs = generator(source[:1].expand(len(styles), -1, -1, -1).to(device), styles)
    return _spread(outputs, (0,)) < FAINT * _spread(examples.mean((2, 3)), (0,))


def is_unrelated(model: Model, real_a: Shown, real_b: Shown, device: torch.device) -> bool:
    if not model.spec.paired:
        return False
    output = preview_output(model.spec, model.generator().to(device), real_a, None)
    return misses_its_target(output, real_b, model.spec.b)


def has_collapsed(source: Tensor, output: Tensor, target: Tensor) -> bool:
    """Flat within each image, or the same for every image, where neither real side is."""
    return any(
        _spread(output, axes) < FAINT * min(_spread(source, axes), _spread(target, axes))
        for axes in ((2, 3), (0,))
    )


def copies_its_input(source: Tensor, output: Tensor, partner: Tensor | None) -> bool:
    """Tell if the output is still the input. A target shows how far there is to go."""
    source = with_bands(source, output.shape[1])
    way = _spread(source, (2, 3)) if partner is None else _size(partner - source)
    return _size(output - source) < FAINT * way


def misses_its_target(output: Tensor, target: Shown, domain: Domain) -> bool:
    """Tell if outputs are unlike their targets, over all images, since some may be empty."""
    known = target.mask[:, 0].numpy()
    ours, theirs = (x.transpose(0, 1).numpy()[:, known] for x in (output, target.images))
    if domain.labels is not None:  # their numbers mean nothing, so each is a band of its own
        ours, theirs = (
            np.eye(len(domain.labels))[domain.label_numbers(x[:, None])[0]].T
            for x in (ours, theirs)
        )
    return correlation(ours, theirs) < WEAKEST_CORRELATION


def _spread(images: Tensor, axes: tuple[int, ...]) -> float:
    return _size(images - images.mean(axes, keepdim=True))


def _size(values: Tensor) -> float:
    return float(values.square().mean().sqrt())
