"""Choosing the styles in which MUNIT and DRIT translate."""

from itertools import islice

import torch

from ponoms.basics.errors import Phrase, PonomsError, setting
from ponoms.inference.network import Network
from ponoms.media.image import HeldImage
from ponoms.media.registry import read_image
from ponoms.networks.styles import Style, default_style, random_styles
from ponoms.settings.translation import TranslationSettings


def choose_styles(
    network: Network, settings: TranslationSettings, example: HeldImage | None
) -> list[Style]:
    """Give an example's style, some random ones, or the one fixed style."""
    if settings.style_image is not None:
        example = read_image(settings.style_image, network.target.reading.options())
    if settings.styles and example:
        raise PonomsError(Phrase("{styles} and {style_image} each choose the style; give one."))
    if not network.spec.styled and (settings.styles or example):
        raise PonomsError(
            f"A {network.spec.method} model has one output per input.",
            Phrase("{styles} and {style_image} need a munit or drit model."),
        )
    if settings.seed and settings.styles is None:
        raise PonomsError(Phrase("{seed} decides the variations of {styles}, so it needs that."))
    if example is not None:
        return [_style_of(example, network)]
    if settings.styles is None:
        return [default_style(network.generator)]
    return [*islice(random_styles(network.generator, settings.seed), settings.styles)]


@torch.no_grad()
def _style_of(example: HeldImage, network: Network) -> Style:
    try:
        look = network.target.raster_of(example)
    except PonomsError as error:
        raise error.about(setting("style_image")) from error
    look = look.at_scale(network.spec.size)
    image = torch.from_numpy(network.target.encode_input(look))
    return network.generator.encode_style(image[None].to(network.device))
