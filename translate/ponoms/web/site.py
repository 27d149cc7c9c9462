"""What all visitors share: the offers, the limits and the scratch folder."""

import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ponoms.basics.errors import PonomsError
from ponoms.web.examples import Named, find_examples
from ponoms.web.offers import Offer
from ponoms.web.request import Request
from ponoms.web.uploads import SentFile, Upload

KEEP_SECONDS = 3600


@dataclass
class Site:
    offers: dict[str, Offer]
    scratch: Path  # without links in it
    megapixels: float
    upload_megabytes: int
    shows_data: bool  # whether visitors may see images of the runs' own data
    _turn: threading.Lock = field(default_factory=threading.Lock)
    _examples: dict[tuple[str, bool], list[Named]] = field(default_factory=dict)

    def offer(self, name: str) -> Offer:
        if name not in self.offers:
            raise PonomsError(f"There is no pair {name!r} here, only {', '.join(self.offers)}.")
        return self.offers[name]

    def examples(self, name: str, reverse: bool) -> list[Named]:
        offer = self.offer(name)
        offer.pair()  # none are looked for before the first save
        if (name, reverse) not in self._examples:
            self._examples[name, reverse] = find_examples(offer, reverse, self.shows_data)
        return self._examples[name, reverse]

    def upload(self, sent: SentFile) -> Upload:
        return Upload(sent, self.scratch)

    @contextmanager
    def request(self, name: str, reverse: bool, training_scale: bool) -> Iterator[Request]:
        """The twins' networks are shared, so requests take turns."""
        with self._turn:
            for old in self.scratch.glob("request-*"):
                if old.stat().st_mtime < time.time() - KEEP_SECONDS:
                    shutil.rmtree(old, ignore_errors=True)
            folder = Path(tempfile.mkdtemp(prefix="request-", dir=self.scratch))
            yield Request(self.offer(name).pair(), reverse, training_scale, folder, self.megapixels)
