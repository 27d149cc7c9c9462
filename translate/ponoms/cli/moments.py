from pathlib import Path

from ponoms.basics.errors import PonomsError
from ponoms.basics.files import write_atomically
from ponoms.cli.flags import Side

BACKBONE_SIDE = 448


def moments(
    image: Path,
    /,
    *,
    out: Path,
    backbone: str | None = None,
    model: str | None = None,
    weights: Path | None = None,
    resize: Side = None,
    reverse: bool = False,
) -> None:
    """Draw PONO's mean and standard deviation before each downsampling.

    Parameters
    ----------
    image
        The image to look at.
    out
        The PNG to write.
    backbone
        A timm model with ImageNet weights, such as vgg19, resnet152 or densenet161.
    model
        One of our models, in place of a backbone.
    weights
        A local file of the backbone's weights, in place of the download.
    resize
        The shorter side in pixels (default: at most 448, or a model's scale of training).
    reverse
        Use the model's other direction.
    """
    if (backbone is None) == (model is None):
        raise PonomsError("Give either --backbone NAME or --model MODEL.")
    if out.suffix.lower() != ".png" or out.resolve() == image.resolve():
        raise PonomsError(f"--out {out} should end in .png, and not be the input.")

    from ponoms.evaluation.moments import backbone_taps, draw_moments, generator_taps, load_backbone
    from ponoms.inference.translator import Translator
    from ponoms.media.image import ReadOptions
    from ponoms.media.raster import resize_shorter_side
    from ponoms.media.registry import read_image

    network = Translator.open(model).network(reverse) if model else None
    held = read_image(image, network.source.reading.options() if network else ReadOptions())
    pixels, at_most = held.raster.pixels, min(*held.header.size, BACKBONE_SIDE)
    if network is not None:
        pixels = network.source.raster_of(held).pixels
        pixels = resize_shorter_side(pixels, resize or network.spec.training_scale or at_most)
        figure = draw_moments(pixels, generator_taps(network, pixels), network.source)
    else:
        pixels = resize_shorter_side(pixels, resize or at_most)
        figure = draw_moments(pixels, backbone_taps(load_backbone(str(backbone), weights), pixels))
    write_atomically(out, figure)
    print(f"Wrote {out}.")
