"""Frozen DINOv2-small: the features behind the critic, the perceptual loss and some scores."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ponoms.networks.blocks import CompiledUnit
from ponoms.networks.colour import ImageNetInput
from ponoms.networks.pretrained import hub_weights, load_frozen
from ponoms.networks.resampling import antialiased

REPOSITORY = "facebook/dinov2-small"
FILE_SETTING = "dino_weights"
PATCH = 14
FEATURES = 384
TAPS = 4

_TIMM_NAMES = {
    "embeddings.cls_token": "cls_token",
    "embeddings.position_embeddings": "pos_embed",
    "embeddings.patch_embeddings.projection": "patch_embed.proj",
    "encoder.layer": "blocks",
    "attention.output.dense": "attn.proj",
    "attention.attention": "attn",
    "layer_scale1.lambda1": "ls1.gamma",
    "layer_scale2.lambda1": "ls2.gamma",
    "layernorm": "norm",
}


class FrozenLinear(nn.Linear):
    """Can keep its weights in bfloat16 too, which autocast would cast at every call."""

    rounded: tuple[Tensor, Tensor] | None = None

    def forward(self, input: Tensor) -> Tensor:
        if self.rounded is not None and torch.is_autocast_enabled(input.device.type):
            return functional.linear(input, *self.rounded)
        return super().forward(input)


class Block(CompiledUnit):
    """All blocks share one piece of compiled code."""

    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        self.block = block
        for name, layer in list(block.named_modules()):
            if isinstance(layer, nn.Linear):
                frozen = FrozenLinear(layer.in_features, layer.out_features, device="meta")
                frozen.weight, frozen.bias = layer.weight, layer.bias
                block.set_submodule(name, frozen)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.block(tokens)


class Dino(nn.Module):
    """Looks at images in [-1, 1], of any size and band count, at `size` pixels square."""

    def __init__(self, size: int = 224, weights: Path | None = None, blocks: int = 12) -> None:
        from timm.models.vision_transformer import VisionTransformer  # slow to import

        super().__init__()
        self.size = size
        self.tapped = [blocks * quarter // TAPS - 1 for quarter in range(1, TAPS + 1)]
        self.prepare = ImageNetInput()
        self.vit: Any = VisionTransformer(
            size,
            PATCH,
            num_classes=0,
            embed_dim=FEATURES,
            depth=blocks,
            num_heads=6,
            init_values=1.0,
            weight_init="skip",
        )
        tensors = _in_timm_form(hub_weights(REPOSITORY, weights, FILE_SETTING), size // PATCH)
        load_frozen(self.vit, tensors, REPOSITORY, FILE_SETTING)
        self.vit.blocks = nn.Sequential(*map(Block, self.vit.blocks))

    def forward(self, images: Tensor) -> Tensor:
        """N×5×tokens×384: after each quarter of the blocks, then after the last norm."""
        if max(images.shape[2:]) > 1.5 * self.size:  # below that, antialiasing only costs time
            images = antialiased(images, self.size)
        elif images.shape[2:] != (self.size, self.size):
            images = functional.interpolate(images, (self.size, self.size), mode="bilinear")
        last, tapped = self.vit.forward_intermediates(
            self.prepare(images), self.tapped, return_prefix_tokens=True, output_fmt="NLC"
        )
        tokens = [torch.cat([summary, patches], 1) for patches, summary in tapped]
        return torch.stack([*tokens, last], 1)

    def prepare_for_bfloat16(self) -> None:
        """Once it is on its device. Outside autocast it still works in float32."""
        for layer in self.modules():
            if isinstance(layer, FrozenLinear) and layer.rounded is None:
                layer.rounded = layer.weight.bfloat16(), layer.bias.bfloat16()
        if self.vit.pos_embed.is_cpu:  # the fused kernel is four times slower there in bfloat16
            for region in self.vit.blocks:
                region.block.attn.fused_attn = False


def token_distance(first: Tensor, second: Tensor) -> Tensor:
    """Per image, 1 − cosine similarity of two results of `Dino`, over tapped blocks and tokens."""
    similarity = functional.cosine_similarity(first[:, :-1], second[:, :-1], dim=-1)
    return 1 - similarity.mean((1, 2))


def self_similarity(tokens: Tensor) -> Tensor:
    """Per image, the cosines among the last patch tokens, centred: which places look alike."""
    patches = tokens[:, -1, 1:].float()
    directions = functional.normalize(patches - patches.mean(1, keepdim=True), dim=-1)
    return (directions @ directions.mT).float()


def _in_timm_form(published: dict[str, Tensor], grid: int) -> dict[str, Tensor]:
    """The published file is named for transformers, whose import alone takes seconds."""
    from timm.layers import resample_abs_pos_embed

    tensors = {}
    for key, tensor in published.items():
        for theirs, ours in _TIMM_NAMES.items():
            key = key.replace(theirs, ours)
        tensors[key] = tensor
    for key in [key for key in tensors if ".query." in key]:
        parts = [tensors.pop(key.replace("query", part)) for part in ("query", "key", "value")]
        tensors[key.replace("query", "qkv")] = torch.cat(parts)
    if "pos_embed" in tensors:
        tensors["pos_embed"] = resample_abs_pos_embed(
            tensors["pos_embed"].float(), [grid, grid], antialias=False
        )
    return tensors
