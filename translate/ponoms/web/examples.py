"""The images that a pair is offered with."""

import logging
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ponoms.basics.errors import PonomsError
from ponoms.evaluation import test_sets
from ponoms.evaluation.finding_test_sets import held_out_set
from ponoms.media.formats import find_images
from ponoms.media.picture import Picture, centre_crop
from ponoms.media.reading import read_picture
from ponoms.web.offers import Offer

log = logging.getLogger(__name__)

FOLDERS = {False: "examples", True: "examples_reverse"}
MOST_EXAMPLES = 8
LARGEST_HELD_OUT = 768


class Named(NamedTuple):
    name: str
    picture: Picture


def find_examples(offer: Offer, reverse: bool, with_held_out: bool) -> list[Named]:
    """Those in its folder, or else some that its run held out."""
    try:
        files = find_images(offer.folder / FOLDERS[reverse])[:MOST_EXAMPLES]
        if files or not with_held_out or not offer.runs():
            domain = offer.pair().domains(reverse)[0]
            return [Named(file.stem, read_picture(file, stack=domain.stack)) for file in files]
        return [*islice(_held_out(offer, reverse), MOST_EXAMPLES)]
    except PonomsError as error:
        log.warning("%s has no examples: %s", offer.folder, error)
        return []


def _held_out(offer: Offer, reverse: bool) -> Iterator[Named]:
    pair, (run, *others) = offer.pair(), offer.runs()
    found = held_out_set(run, others, pair.spec, test_sets.Choice(reverse=reverse))
    domain, sources = pair.domains(reverse)[0], found.split.a
    for source in sources[:: max(len(sources) // MOST_EXAMPLES, 1)]:
        if (picture := found.read(source, domain)) is None:
            continue
        if pair.spec.training_scale is None:
            picture = picture.mapped(lambda values: centre_crop(values, LARGEST_HELD_OUT))
        smaller = picture.at_scale(min(*picture.size, LARGEST_HELD_OUT), domain.labels is not None)
        yield Named(source.label, smaller)
