"""Keeping no-data out of every loss, without any method knowing of it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from torch import Tensor, nn

from ponoms.methods.base import Method


@contextmanager
def blanked(method: Method, mask: Tensor | None) -> Iterator[None]:
    """Zero the generators' outputs at no-data, as a batch's images are.

    So no term differs there, and no discriminator can tell real from fake by those pixels.
    """
    with ExitStack() as stack:
        if mask is not None:
            # Of a step's batches the last is the one that is translated, perhaps in joined passes.
            last = mask[-method.recipe.batch_size :]

            def blank(layer: nn.Module, inputs: object, output: Tensor) -> Tensor:
                return output * last.to(output.dtype).repeat(len(output) // len(last), 1, 1, 1)

            for generator in method.generators.values():
                stack.enter_context(generator.output_layer().register_forward_hook(blank))
        yield
