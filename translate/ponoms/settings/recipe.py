"""The settings of the networks and their losses."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from ponoms.settings.base import Settings
from ponoms.settings.choices import EncoderName, GeneratorName, NormName, OptimizerName, Shortcut


class Recipe(Settings):
    """The defaults here are the papers'; each method lists what its recipes change."""

    recipe: Literal["fast", "quick", "paper"] = "fast"
    """fast (default) and paper are meant for a GPU. quick takes ten minutes on any machine, and is
    the default without a GPU."""
    shortcut: Shortcut = "ms"
    """How PONO's moments reach the decoder; none also drops PONO (default: ms)."""
    generator: GeneratorName = "resnet"
    """Default: resnet (quick and regression: light). restorer is the shipped denoiser's; naming
    it starts it from nothing."""
    encoder: EncoderName = "scratch"
    """The light generator's: imagenet is a frozen ResNet-18 (default, but for paper)."""
    norm: NormName = "instance"
    """Default: instance. The light generator has none, so there it is the discriminator's."""
    size: Annotated[int, Field(ge=16, multiple_of=4)] = 256
    """Side of the training crops (default: 256; quick: 128, or 96 for regression)."""
    width: Annotated[int, Field(ge=2)] = 64
    """Channels of the first layer (default: 64; light: 32; quick: resnet 24, munit and drit 16)."""
    blocks: NonNegativeInt = 9
    """Residual blocks (default: 9; light: 2; munit and drit have 4 in each encoder and decoder;
    quick: resnet 3, munit and drit 2)."""
    dropout: bool = False
    """Dropout in training (default: only in pix2pix's U-Net)."""
    batch_size: PositiveInt = 1
    """Images per step and process (default: by recipe)."""
    lr: PositiveFloat = 2e-4
    """Learning rate; it falls to zero over the second half (default: by recipe)."""
    optimizer: OptimizerName = "adam"
    """adam (default), or muon for the weight matrices (quick: muon)."""
    head_rate: PositiveFloat = 1.0
    """Under --optimizer muon, the rate of the generator's last layer and biases, which Adam keeps,
    as a share of --lr (default: 1, or by recipe)."""
    copying_steps: NonNegativeInt = 0
    """Steps before a new run, in which the generator learns to give back its input (quick: 300 for
    unpaired data, except with the light generator)."""
    muon_discriminators: bool = True
    """Under --optimizer muon, the discriminators take it too (quick: off)."""
    discriminator_rate: PositiveFloat = 1.0
    """The discriminators' learning rate as a share of --lr (default: 1, or by recipe)."""
    ema: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Decay of the weight average in the model file; 0 is off (fast: 0.998; quick: 0.99)."""
    diff_augment: bool = False
    """Augment all that the discriminators see (fast, quick: on)."""
    critic: bool = False
    """Add a discriminator on frozen DINOv2 features (fast, quick: on)."""
    critic_taps: Annotated[int, Field(ge=1, le=4)] = 1
    """At how many depths the critic reads DINOv2 (quick: 3)."""
    perceptual: Literal["dino", "lpips", "none"] = "none"
    """Perceptual loss for paired data (fast, quick: dino)."""
    content: Literal["nce", "self_similarity", "none"] = "none"
    """What holds unpaired outputs to their inputs (cut: nce; quick: self_similarity)."""
    denoise_first: bool = False
    """regression: the light generator also sees the input after the shipped denoiser (default: if
    a trial shows that this helps)."""
    repeats: bool | None = None
    """denoise: train each image against the other shots of its field (default: if there are)."""
    dino_size: Annotated[int, Field(ge=28, multiple_of=14)] = 224
    """Pixels at which DINOv2 looks (default: about --size, at most 224)."""
    dino_blocks: Annotated[int, Field(ge=4, le=12)] = 12
    """How many of DINOv2's 12 blocks to run (quick: 9)."""
    loss_weights: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    """Change a loss term's weight, as in --loss-weights.l1 50."""
    dino_weights: Path | None = None
    """Local model.safetensors of facebook/dinov2-small, in place of the download."""
    resnet18_weights: Path | None = None
    """Local model.safetensors of timm/resnet18.a1_in1k, in place of the download."""
    vgg_weights: Path | None = None
    """Local VGG-16 weights for --perceptual lpips, in place of the download."""

    @property
    def trained_against(self) -> tuple[str, ...]:
        """The frozen networks that its losses look through."""
        used = {
            "dino": self.critic or self.perceptual == "dino" or self.content == "self_similarity",
            "lpips": self.perceptual == "lpips",
        }
        return tuple(name for name in used if used[name])
