"""What it takes to build a generator, and the base of all generators."""

from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor, nn

from ponoms.choices import NormName, OptimizerName, Shortcut


class Architecture(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    generator: str = "resnet"
    shortcut: Shortcut = "ms"
    norm: NormName = "instance"
    width: int = Field(default=64, gt=0)
    blocks: int = Field(default=9, ge=0)
    levels: int = Field(default=8, ge=2)  # of the U-Net
    dropout: bool = False


class Generator(nn.Module):
    """Maps images in [-1, 1] to images in [-1, 1], and states which sizes it takes."""

    size_multiple: int = 4
    smallest_size: int = 8
    kaiming: bool = False  # how its weights start
    style_size: int = 0  # above 0, `forward` also takes a style of that many numbers per image

    def __init__(self, arch: Architecture, inputs: int, outputs: int) -> None:
        super().__init__()

    def encode_style(self, image: Tensor) -> Tensor:
        """The style of an image of the output domain."""
        raise NotImplementedError

    def shape_initial_weights(self, optimizer: OptimizerName = "adam") -> None:
        """Change freshly drawn weights in place, where plain noise wastes a short run."""
