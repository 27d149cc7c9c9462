"""The settings of the networks and their losses. Free of torch, as they are also flags."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from ponoms.choices import GeneratorName, NormName, OptimizerName, Shortcut


class Recipe(BaseModel):
    """The defaults here are the papers'; each method lists what its recipes change."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False
    )

    recipe: Literal["fast", "paper"] = "fast"
    """fast (default) adds averaging, augmentation and DINOv2 losses; paper is as published."""
    shortcut: Shortcut = "ms"
    """How PONO's moments reach the decoder; none also drops PONO (default: ms)."""
    generator: GeneratorName = "resnet"
    """Default: resnet."""
    norm: NormName = "instance"
    """Default: instance."""
    size: Annotated[int, Field(ge=16, multiple_of=4)] = 256
    """Side of the training crops (default: 256)."""
    width: Annotated[int, Field(ge=2)] = 64
    """Channels of the first layer (default: 64)."""
    blocks: NonNegativeInt = 9
    """Residual blocks (default: 9; munit and drit have 4 in each encoder and decoder)."""
    dropout: bool = False
    """Dropout in training (default: only in pix2pix's U-Net)."""
    batch_size: PositiveInt = 1
    """Images per step and process (default: by recipe)."""
    lr: PositiveFloat = 2e-4
    """Learning rate; it falls to zero over the second half (default: by recipe)."""
    optimizer: OptimizerName = "adam"
    """adam (default), or muon for the weight matrices, which suits small MUNIT runs."""
    ema: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Decay of the weight average that the model file holds; 0 is off (fast: 0.998)."""
    diff_augment: bool = False
    """Augment all that the discriminators see (fast: on)."""
    critic: bool = False
    """Add a discriminator on frozen DINOv2 features (fast: on)."""
    perceptual: Literal["dino", "lpips", "none"] = "none"
    """Perceptual loss for paired data (fast: dino)."""
    dino_size: Annotated[int, Field(ge=28, multiple_of=14)] = 224
    """Pixels at which DINOv2 looks (default: about --size, at most 224)."""
    loss_weights: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    """Change a loss term's weight, as in --loss-weights.l1 50."""
    dino_weights: Path | None = None
    """Local model.safetensors of facebook/dinov2-small, in place of the download."""
    vgg_weights: Path | None = None
    """Local torchvision VGG-16 weights for --perceptual lpips, in place of the download."""

    @property
    def trained_against(self) -> tuple[str, ...]:
        """The frozen networks that its losses look through."""
        used = {
            "dino": self.critic or self.perceptual == "dino",
            "lpips": self.perceptual == "lpips",
        }
        return tuple(name for name in used if used[name])
