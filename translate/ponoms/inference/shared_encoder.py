"""Twins have the same frozen encoder, so one pass of it serves both."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from ponoms.inference.network import Network


class LastPass:
    def __init__(self, encode: Callable[[Tensor], list[Tensor]]) -> None:
        self.encode = encode
        self.last: tuple[Tensor, list[Tensor]] | None = None

    def __call__(self, images: Tensor) -> list[Tensor]:
        if self.last is None or not torch.equal(self.last[0], images):
            self.last = None  # before the next features take memory
            self.last = images.clone(), self.encode(images)
        return [*self.last[1]]


@contextmanager
def sharing_encoder(networks: Sequence[Network]) -> Iterator[None]:
    """For networks that take each image in turn. An image that needs tiles is not shared."""
    pretrained = [x for x in networks if x.spec.architecture.encoder == "imagenet"]
    encoders = [network.generator.get_submodule("encoder") for network in pretrained]
    alike = [
        encoder
        for encoder in encoders
        if all(map(torch.equal, encoder.parameters(), encoders[0].parameters()))
    ]
    if len(alike) < 2:
        yield
        return
    shared = LastPass(alike[0].forward)
    for encoder in alike:
        vars(encoder)["forward"] = shared
    try:
        yield
    finally:
        for encoder in alike:
            del vars(encoder)["forward"]
