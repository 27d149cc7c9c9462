"""The images that a pair is offered with."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from ponoms.basics.errors import Phrase, PonomsError
from ponoms.data.domain import Domain
from ponoms.evaluation.finding_test_sets import held_out_set
from ponoms.evaluation.test_sets import Selection
from ponoms.media.image import HeldImage
from ponoms.media.raster import centre_crop
from ponoms.media.registry import find_images, format_named, read_image
from ponoms.web.given import Given, as_plain_image
from ponoms.web.offers import Offer
from ponoms.weights.model_file import ModelSpec

log = logging.getLogger(__name__)

MOST_EXAMPLES = 8
LARGEST_HELD_OUT = 768


def find_examples(offer: Offer, reverse: bool, with_held_out: bool) -> list[Given]:
    """Those in its folder, or else some that its run held out."""
    try:
        files = find_images(offer.examples_folder(reverse))[:MOST_EXAMPLES]
        if files or not with_held_out or not offer.runs():
            options = offer.pair().domains(reverse)[0].reading.options()
            return [Given(file.stem, _plain(read_image(file, options))) for file in files]
        return [*islice(_held_out(offer, reverse), MOST_EXAMPLES)]
    except PonomsError as error:
        log.warning(Phrase("{} has no examples: {}", offer.folder, error))
        return []


def _held_out(offer: Offer, reverse: bool) -> Iterator[Given]:
    pair, (run, *others) = offer.pair(), offer.runs()
    found = held_out_set(run, others, pair.spec, Selection(reverse=reverse))
    (source, target), samples = found.footing_for(*pair.domains(reverse)), found.split.a
    rows = [*range(len(samples))]
    if last := max((sample.plane or 0 for sample in samples), default=0):
        # A stack shows most in its middle.
        rows = [row for row in rows if abs((samples[row].plane or 0) - last / 2) <= last / 4 + 0.5]
    for row in rows[:: max(len(rows) // MOST_EXAMPLES, 1)]:
        if (image := found.input(row, source)) is None:
            continue
        image, wanted = _to_size(image, source, pair.spec), None
        if found.paired and (partner := found.read(found.split.b[row], target)):
            wanted = target.raster_of(_to_size(partner, target, pair.spec))
            wanted = wanted.resized(image.header.size, target.labels is not None)
        yield Given(samples[row].label, _plain(image), target=wanted)


def _to_size(image: HeldImage, domain: Domain, spec: ModelSpec) -> HeldImage:
    if spec.training_scale is None:
        middle = image.raster.mapped(lambda values: centre_crop(values, LARGEST_HELD_OUT))
        image = HeldImage(
            replace(image.header, size=middle.size), middle, image.path, image.of_file
        )
    return image.at_scale(min(*image.header.size, LARGEST_HELD_OUT), domain.labels is not None)


def _plain(image: HeldImage) -> HeldImage:
    """A download of it must not pass on a scanner's header."""
    return as_plain_image(image) if format_named(image.header.format).holds_stacks else image
