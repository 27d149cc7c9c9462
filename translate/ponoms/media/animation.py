"""Animated GIF, PNG and WebP files as sources."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

from PIL import Image, ImageSequence

from ponoms.media.picture import Picture
from ponoms.media.placement import Series
from ponoms.media.source import Frame, FrameSource, HeldFrame, naming
from ponoms.media.stills import from_pillow

UNSTATED_MILLISECONDS = 100  # as browsers show such a frame


class AnimationSource(FrameSource):
    def __init__(self, path: Path, format: str) -> None:
        self.path, self.format = path, format
        with Image.open(path, formats=[format]) as image:
            # A PNG can start with a picture that is only for viewers that cannot play it.
            self.skipped = int(getattr(image, "default_image", False))
            self.count = getattr(image, "n_frames", 1) - self.skipped
            self.size, loops = (image.height, image.width), image.info.get("loop")
            image.seek(self.count + self.skipped - 1)
            self.series = Series(
                "T", (self.count,), clip=path, loops=loops, last_length=_length(image)
            )

    def frames(self) -> Iterator[Frame]:
        with naming(self.path), Image.open(self.path, formats=[self.format]) as image:
            start = Fraction(0)
            for frame in ImageSequence.Iterator(image):
                if frame.tell() < self.skipped:
                    continue
                picture = from_pillow(frame, self.format)
                length = _length(frame)
                place = replace(picture.placement, series=self.series, shown=(start, length))
                yield HeldFrame(replace(picture, placement=place))
                start += length

    def sample(self) -> Picture:
        return next(self.frames()).whole()


def _length(frame: Image.Image) -> Fraction:
    return Fraction(round(frame.info.get("duration") or UNSTATED_MILLISECONDS), 1000)
