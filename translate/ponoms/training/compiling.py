"""torch.compile, region by region."""

import logging
import os
from collections.abc import Iterator

import torch
from torch import nn

from ponoms.basics.errors import Phrase
from ponoms.basics.files import cache_folder
from ponoms.methods.base import Method
from ponoms.networks.blocks import CompiledUnit
from ponoms.settings.training import TrainConfig

log = logging.getLogger(__name__)

# Compiling takes a minute or so. About this much work wins it back, in images of 256 px.
IMAGES_WORTH_COMPILING = 10_000
MINUTES_WORTH_COMPILING = 3


def repays_compiling(config: TrainConfig) -> bool:
    if config.steps is None:
        return (config.minutes or 0) >= MINUTES_WORTH_COMPILING
    images = config.steps * config.batch_size * config.seeds * (2 if config.twin else 1)
    return images * (config.size / 256) ** 2 >= IMAGES_WORTH_COMPILING


def compile_regions(methods: list[Method]) -> None:
    """Compile each region at its first call. An uncompiled step still runs them plainly."""
    log.info(
        Phrase(
            "Compiling; the first time takes a minute or two ({compile} skips it).", compile=False
        )
    )
    # The default place is under /tmp, which a reboot empties.
    if "torchinductor_" in os.environ.get("TORCHINDUCTOR_CACHE_DIR", "torchinductor_"):
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(cache_folder("compiled"))
    # A region's code is compiled anew for each width, batch size and twin.
    torch._dynamo.config.recompile_limit = 256
    torch._dynamo.config.accumulated_recompile_limit = 2048
    for method in methods:
        for network in (method, *method.frozen.networks()):
            for region in _outermost_regions(network):
                if "forward" not in vars(region):  # twins share their frozen
                    vars(region)["forward"] = torch.compile(region.forward, dynamic=False)


def _outermost_regions(module: nn.Module) -> Iterator[CompiledUnit]:
    if isinstance(module, CompiledUnit):
        yield module
    else:
        for child in module.children():
            yield from _outermost_regions(child)
