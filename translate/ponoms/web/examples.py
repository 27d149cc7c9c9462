"""The images that a pair is offered with."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from ponoms.basics.errors import Phrase, PonomsError
from ponoms.evaluation.finding_test_sets import held_out_set
from ponoms.evaluation.test_sets import Selection
from ponoms.media.image import HeldImage
from ponoms.media.raster import centre_crop
from ponoms.media.registry import find_images, read_image
from ponoms.web.offers import Offer

log = logging.getLogger(__name__)

FOLDERS = {False: "examples", True: "examples_reverse"}
MOST_EXAMPLES = 8
LARGEST_HELD_OUT = 768


class Named(NamedTuple):
    name: str
    image: HeldImage


def find_examples(offer: Offer, reverse: bool, with_held_out: bool) -> list[Named]:
    """Those in its folder, or else some that its run held out."""
    try:
        files = find_images(offer.folder / FOLDERS[reverse])[:MOST_EXAMPLES]
        if files or not with_held_out or not offer.runs():
            options = offer.pair().domains(reverse)[0].reading.options()
            return [Named(file.stem, read_image(file, options)) for file in files]
        return [*islice(_held_out(offer, reverse), MOST_EXAMPLES)]
    except PonomsError as error:
        log.warning(Phrase("{} has no examples: {}", offer.folder, error))
        return []


def _held_out(offer: Offer, reverse: bool) -> Iterator[Named]:
    pair, (run, *others) = offer.pair(), offer.runs()
    found = held_out_set(run, others, pair.spec, Selection(reverse=reverse))
    domain, samples = pair.domains(reverse)[0], found.split.a
    for sample in samples[:: max(len(samples) // MOST_EXAMPLES, 1)]:
        if (image := found.read(sample, domain)) is None:
            continue
        if pair.spec.training_scale is None:
            middle = image.raster.mapped(lambda values: centre_crop(values, LARGEST_HELD_OUT))
            image = HeldImage(replace(image.header, size=middle.size), middle)
        side = min(*image.header.size, LARGEST_HELD_OUT)
        yield Named(sample.label, image.at_scale(side, domain.labels is not None))
