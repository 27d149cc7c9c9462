"""Whole-image norms with the statistics of a sample of tiles, which makes a generator local."""

from typing import Any

import torch
from torch import Tensor, fx

from ponoms.inference.tiling.tracing import TracedGenerator
from ponoms.layers.image_norms import WholeImageNorm
from ponoms.networks.architecture import Generator, Stage
from ponoms.networks.styles import Style, style_arguments


class _WithFixedStatistics(fx.Interpreter):
    """Its first run fixes them, over the whole batch."""

    def __init__(self, generator: Generator, plan: TracedGenerator) -> None:
        super().__init__(generator, graph=plan.graph)
        self.plan, self.statistics = plan, dict[fx.Node, tuple[Tensor, Tensor]]()

    def run_node(self, n: fx.Node) -> Any:
        norm = self.plan.module(n)
        if not isinstance(norm, WholeImageNorm):
            return super().run_node(n)
        x = self.env[n.all_input_nodes[0]]
        if n not in self.statistics:
            variance, mean = torch.var_mean(x, (0, 2, 3), correction=0)
            self.statistics[n] = mean, variance
        return norm.given(x, *self.statistics[n])


def approximate_stage(
    generator: Generator, plan: TracedGenerator, sample: Tensor, style: Style
) -> Stage:
    network, grid = _WithFixedStatistics(generator, plan), generator.size_multiple

    def run(images: Tensor) -> Tensor:
        return network.run(images, *style_arguments(style, images))

    run(sample)
    return Stage(run, (0,), 1, grid, -(-plan.reach() // grid) * grid)
