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

    from ponoms.evaluation import moments as drawing
    from ponoms.inference.pipeline import Pipeline
    from ponoms.inference.translator import Translator
    from ponoms.media.registry import read_image
    from ponoms.settings.translation import TranslationSettings

    if model is not None:
        network = Translator.open(model).network(reverse)
        pipeline = Pipeline(network, TranslationSettings(own_size=True))
        held = read_image(image, pipeline.read_options())
        side = resize or network.spec.training_scale or min(*held.header.size, BACKBONE_SIDE)
        figure = drawing.draw_generator_moments(network, held, pipeline.plan(held).source, side)
    else:
        raster = read_image(image).raster
        pixels = raster.at_scale(resize or min(*raster.size, BACKBONE_SIDE)).pixels
        figure = drawing.draw_backbone_moments(
            drawing.load_backbone(str(backbone), weights), pixels
        )
    write_atomically(out, figure)
    print(f"Wrote {out}.")
