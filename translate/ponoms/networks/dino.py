"""Frozen DINOv2-small: the features behind the critic, the perceptual loss and some scores."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ponoms.networks.blocks import Region
from ponoms.networks.colour import ImageNetInput
from ponoms.networks.pretrained import hub_weights, load_frozen

REPOSITORY = "facebook/dinov2-small"
FLAG = "--dino-weights"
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


class Dino(Region):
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
        tensors = _in_timm_form(hub_weights(REPOSITORY, weights, FLAG), size // PATCH)
        load_frozen(self.vit, tensors, REPOSITORY, FLAG)

    def forward(self, images: Tensor) -> Tensor:
        """N×5×tokens×384: after each quarter of the blocks, then after the last norm."""
        if images.shape[2:] != (self.size, self.size):
            # The antialiasing kernel is slow, and matters only when shrinking a lot.
            shrinks = max(images.shape[2:]) > 1.5 * self.size
            images = functional.interpolate(
                images, (self.size, self.size), mode="bilinear", antialias=shrinks
            )
        last, tapped = self.vit.forward_intermediates(
            self.prepare(images), self.tapped, return_prefix_tokens=True, output_fmt="NLC"
        )
        tokens = [torch.cat([summary, patches], 1) for patches, summary in tapped]
        return torch.stack([*tokens, last], 1)

    def prepare_for_bfloat16(self) -> None:
        """Cast the weights once, which autocast would do at every call."""
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                layer.bfloat16()
        if self.vit.pos_embed.is_cpu:  # the fused kernel is four times slower there in bfloat16
            for block in self.vit.blocks:
                block.attn.fused_attn = False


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
