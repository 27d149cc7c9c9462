"""What all visitors share: the offers, the limits and the scratch folder."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ponoms.basics.allocator import return_freed_memory
from ponoms.basics.errors import PonomsError
from ponoms.inference.network import HOST_MEMORY_BUDGET
from ponoms.media.image import Limit
from ponoms.web.budget import MemoryBudget
from ponoms.web.examples import find_examples
from ponoms.web.given import Given
from ponoms.web.jobs import Jobs, VisitorJob
from ponoms.web.memory import Memory
from ponoms.web.offers import Offer
from ponoms.web.request import Request
from ponoms.web.uploads import SentFile, Upload

MEGAPIXELS, MEGAPIXELS_AT_WORK = 64, 16  # phones take 50
MOST_FRAMES = 500
IDLE_SECONDS = 20
IMAGES_IN_A_CLIP = 10  # all its frames together may have the pixels of that many at the limit


@dataclass
class Site:
    offers: dict[str, Offer]
    scratch: Path  # without links in it
    megapixels: float | None  # in place of both usual limits
    upload_megabytes: int
    shows_data: bool  # whether visitors may see images of the runs' own data
    _examples: dict[tuple[str, bool], list[Given]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.jobs, self.memory = Jobs(), Memory(self.scratch)
        self.budget, self._used_at = MemoryBudget(HOST_MEMORY_BUDGET), math.inf
        at_work = self.megapixels or MEGAPIXELS_AT_WORK
        self.limit = Limit(
            self.megapixels or MEGAPIXELS, None, MOST_FRAMES, IMAGES_IN_A_CLIP * at_work, at_work
        )

    def offer(self, name: str) -> Offer:
        if name not in self.offers:
            raise PonomsError(f"There is no pair {name!r} here, only {', '.join(self.offers)}.")
        return self.offers[name]

    def examples(self, name: str, reverse: bool) -> list[Given]:
        offer = self.offer(name)
        offer.pair()  # none are looked for before the first save
        if (name, reverse) not in self._examples:
            self._examples[name, reverse] = find_examples(offer, reverse, self.shows_data)
        return self._examples[name, reverse]

    def upload(self, sent: SentFile) -> Upload:
        return Upload(sent, self.memory)

    @contextmanager
    def request(
        self, name: str, reverse: bool, training_scale: bool, job: VisitorJob | None = None
    ) -> Iterator[Request]:
        pair, job = self.offer(name).pair(), job or VisitorJob()
        with pair.lent_networks(reverse, job.check, self.budget) as networks:
            shared = self.limit, job, self.jobs, self.memory
            try:
                yield Request(pair, reverse, not training_scale, networks, *shared)
            finally:
                self._used_at = time.monotonic()

    def rest_if_idle(self) -> None:
        """Give back the memory of past work, once."""
        if time.monotonic() > self._used_at + IDLE_SECONDS and self.jobs.are_done():
            self._used_at = math.inf
            for offer in self.offers.values():
                offer.rest()
            return_freed_memory()
