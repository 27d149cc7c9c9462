"""One plane for the page to translate: an upload, an example or a painting."""

from dataclasses import dataclass, replace
from pathlib import Path

from ponoms.basics.errors import FileError, PonomsError
from ponoms.data.domain import Domain
from ponoms.media.grid import Grid
from ponoms.media.image import HeldImage, ReadOptions, Region
from ponoms.media.raster import Raster
from ponoms.media.registry import images_in, open_image, split_name
from ponoms.web.uploads import Upload


@dataclass(frozen=True)
class Place:
    """Of a plane in its file."""

    plane: int = 0
    planes: int = 1
    is_clip: bool = False
    images: int = 1


@dataclass(frozen=True)
class Given:
    name: str
    image: HeldImage
    place: Place = Place()
    target: Raster | None = None  # of a held-out input, which is then on its target's grid


def read_upload(upload: Upload, domain: Domain, options: ReadOptions, plane: int | None) -> Given:
    """Of a stack that plane, or else the middle one. Errors name the file as its owner knows it."""
    try:
        images = images_in(path := upload.require_path())
        with open_image(path, replace(options, image=images[0])) as image:
            header, is_clip = image.header, image.header.timeline is not None
            usual = 0 if is_clip else header.planes // 2
            plane = min(usual if plane is None else plane, header.planes - 1)
            of_file = domain.sample_of(image) if header.axes else None
            held = HeldImage(header, image.read(Region(plane)), Path(upload.name), of_file)
        domain.raster_of(held)
    except PonomsError as error:
        raise FileError.of(upload.name, error) from error
    held = as_plain_image(held) if header.axes or is_clip else held
    name = split_name(Path(upload.name))[0]
    return Given(name, held, Place(plane, header.planes, is_clip, len(images)))


def as_plain_image(image: HeldImage) -> HeldImage:
    """A plane without its stack, and with no more of its header than its values and pixel size."""
    header, format = image.header, "png" if image.header.timeline else "tiff"
    grid = Grid(header.grid.pixel_size)
    header = replace(header, format=format, axes=(), grid=grid, timeline=None, metadata=None)
    return HeldImage(header, image.raster, image.path, image.of_file)
