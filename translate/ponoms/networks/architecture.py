"""What it takes to build a generator, and the base of all generators."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor, nn

from ponoms.basics.errors import Phrase
from ponoms.networks.initialise import draw_weights
from ponoms.settings.choices import EncoderName, NormName, OptimizerName, Shortcut


class Architecture(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    generator: str = "resnet"
    shortcut: Shortcut = "ms"
    norm: NormName = "instance"
    width: int = Field(default=64, gt=0)
    blocks: int = Field(default=9, ge=0)
    levels: int = Field(default=8, ge=2, le=14)  # of the U-Net
    dropout: bool = False
    encoder: EncoderName = "scratch"
    adds_input: bool = False  # the output is the input plus a correction
    filter_size: int = Field(default=0, ge=0, le=9)  # of a linear filter, added to the output
    is_bounded: bool = True  # the ResNet and the U-Net end in tanh
    denoises_first: bool = False  # the light generator also sees what a frozen denoiser gives
    stride: int = Field(default=2, ge=2, le=8)  # of the restorer's finest level


class EncoderMap(NamedTuple):
    """Features at a place where the twin with PONO-MS might take moments."""

    features: Tensor
    has_shortcut: bool


class Stage(NamedTuple):
    """A step of a generator that takes no whole-image statistic. Lengths are in image pixels."""

    run: Callable[..., Tensor]
    inputs: tuple[int, ...]  # 0 is the image, and n the result of the nth stage
    stride: int  # of its result
    grid: int  # its coarsest stride, at whose multiples a window must start and end
    reach: int  # a multiple of that


def following(first: Stage, stages: list[Stage]) -> list[Stage]:
    """Let those stages take the first one's result for their image."""
    return [first, *(x._replace(inputs=tuple(n + 1 for n in x.inputs)) for x in stages)]


class Generator(nn.Module):
    """Maps images of about [-1, 1] to such images, and states its sizes and how it tiles."""

    __call__: Callable[..., Tensor]

    defaults: ClassVar[dict[str, Any]] = {}  # the settings that it changes
    can_add_input: ClassVar[bool] = False
    size_multiple: int = 4
    smallest_size: int = 8
    # "one pass": it states its `stages`. "by layers": it may hold `WholeImageNorm`s, and is traced
    # to find them. None: it cannot be tiled.
    tiling: Literal["one pass", "by layers"] | None = None
    bands: int = 1  # of an image, which it takes one by one
    style_size: int = 0  # above 0, `forward` also takes a style of that many numbers per image

    def __init__(self, arch: Architecture, inputs: int, outputs: int) -> None:
        super().__init__()
        self.peak_channels = 6 * arch.width  # the full-size maps that a pass holds at once
        self.widest_channels = max(arch.width, inputs, outputs)  # likewise, in any one tensor

    @classmethod
    def conflicts(cls, arch: Architecture, size: int) -> Iterator[Phrase]:
        """Why it cannot be trained like this, each as the end of a sentence."""
        yield from ()

    def initialise(self, seed: int, name: str) -> None:
        draw_weights(self, seed, name)

    def shape_initial_weights(self, optimizer: OptimizerName) -> None:
        """Change freshly drawn weights in place, where plain noise wastes a short run."""

    def to_start_from(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        """Choose its weights for fine-tuning, given those of another model."""
        return tensors

    def stages(self) -> list[Stage]:
        """The same as `forward`, for inference."""
        raise NotImplementedError

    def reach(self) -> int | None:
        """How far a result sees, in pixels, if it is local."""
        if self.tiling != "one pass":
            return None
        reaches = [0]
        for stage in self.stages():
            reaches.append(stage.reach + max(reaches[source] for source in stage.inputs))
        return reaches[-1]

    def linear_gain(self) -> Tensor | None:
        """Give outputs × inputs: how much of a flat input reaches the output by a linear way."""
        return None

    def before_filter(self, x: Tensor) -> Tensor:
        """Give what its linear filter sees of an input."""
        return x

    def output_layer(self) -> nn.Module:
        """The module whose result is the image, however the generator is called."""
        return self

    def adam_parameters(self) -> list[nn.Parameter]:
        """Matrices that Muon must leave alone."""
        return []

    def encoder_maps(self, x: Tensor) -> list[EncoderMap]:
        """One for each of the encoder's sizes, the largest first."""
        raise NotImplementedError

    def content_maps(self, x: Tensor) -> list[Tensor]:
        """The places at which PatchNCE compares an input with its output."""
        return [x, *(features for features, _ in self.encoder_maps(x)[:4])]

    def typical_style(self) -> Tensor:
        """1 × the numbers of the style that is used unless another is asked for."""
        raise NotImplementedError

    def encode_style(self, image: Tensor) -> Tensor:
        """The style of an image of the output domain."""
        raise NotImplementedError
