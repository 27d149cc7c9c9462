"""What a generator's channels stand for. Whatever that is, each lies in about [-1, 1].

"image": the target's channels. "image and error": those, and then for each the scale of a Laplace
distribution of its error. "classes": one logit for each label.
"""

import math

import torch
from torch import Tensor

LOG_SCALE_MIDDLE, LOG_SCALE_REACH = -3.5, 4.0  # from 1/3600 of the range to most of it
LOGIT_REACH = 10.0
COVERAGE = 0.9
LAPLACE_FACTOR = -math.log(1 - COVERAGE)  # from the scale to the half-width, before calibration


def image_and_log_scale(values: Tensor, is_bounded: bool = False) -> tuple[Tensor, Tensor]:
    image, error = values.chunk(2, 1)
    return image, LOG_SCALE_MIDDLE + LOG_SCALE_REACH * (error.clamp(-1, 1) if is_bounded else error)


def as_error_channel(scale: Tensor) -> Tensor:
    return ((scale + 1e-9).log() - LOG_SCALE_MIDDLE) / LOG_SCALE_REACH


def logits(values: Tensor) -> Tensor:
    return LOGIT_REACH * values


def mixed(shares: Tensor, classes: Tensor) -> Tensor:
    """The image of N×labels×H×W, where `classes` is labels × channels."""
    return torch.einsum("nkhw,kc->nchw", shares, classes)


def one_hot(image: Tensor, classes: Tensor) -> Tensor:
    """N×labels×H×W, by the nearest label."""
    nearness = 2 * mixed(image, classes.T) - classes.square().sum(1)[:, None, None]
    numbers = torch.arange(len(classes), device=image.device)[:, None, None]
    return (nearness.argmax(1, keepdim=True) == numbers).to(image.dtype)
