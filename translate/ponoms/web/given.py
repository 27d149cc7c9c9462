"""One plane for the page to translate: an upload, an example or a painting."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ponoms.basics.errors import FileError, PonomsError
from ponoms.data.domain import Domain
from ponoms.media.grid import Grid
from ponoms.media.image import HeldImage, Image, ReadOptions, Region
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

    @property
    def unit(self) -> str:
        return "frame" if self.is_clip else "slice"


class DamagedPlane(FileError):
    """One plane cannot be read, though the others of its file may be."""

    def __init__(self, name: str, error: PonomsError, place: Place) -> None:
        problem = FileError.of(name, error).problem
        super().__init__(f"{name}, {place.unit} {place.plane + 1}", problem, error.remedy)
        self.place = place


@dataclass(frozen=True)
class Given:
    name: str
    image: HeldImage
    place: Place = Place()
    target: Raster | None = None  # of a held-out input, which is then on its target's grid

    @property
    def title(self) -> str:
        """Its name, and its plane's if it has several."""
        place = self.place
        return f"{self.name} {place.unit} {place.plane + 1}" if place.planes > 1 else self.name


def read_upload(upload: Upload, domain: Domain, options: ReadOptions, plane: int | None) -> Given:
    """Of a stack that plane, or else the middle one. Errors name the file as its owner knows it."""
    try:
        images = images_in(path := upload.require_path())
        with open_image(path, replace(options, image=images[0])) as image:
            header, is_clip = image.header, image.header.timeline is not None
            usual = 0 if is_clip else header.planes // 2
            plane = min(usual if plane is None else plane, header.planes - 1)
            place = Place(plane, header.planes, is_clip, len(images))
            raster = _plane_of(image, place, upload.name)
            held = HeldImage(header, raster, Path(upload.name), _sample_of(image, domain))
        domain.raster_of(held)
    except DamagedPlane:
        raise
    except PonomsError as error:
        raise FileError.of(upload.name, error) from error
    held = as_plain_image(held) if header.axes or is_clip else held
    return Given(split_name(Path(upload.name))[0], held, place)


def _plane_of(image: Image, place: Place, name: str) -> Raster:
    try:
        return image.read(Region(place.plane))
    except PonomsError as error:
        if place.planes == 1:
            raise
        raise DamagedPlane(name, error, place) from error


def _sample_of(image: Image, domain: Domain) -> Raster | None:
    """Read what decides for a whole stack. Where that is damaged, a plane decides for itself."""
    with suppress(PonomsError):
        return domain.sample_of(image) if image.header.axes else None
    return None


def as_plain_image(image: HeldImage) -> HeldImage:
    """A plane without its stack, and with no more of its header than its values and pixel size."""
    header, format = image.header, "png" if image.header.timeline else "tiff"
    grid = Grid(header.grid.pixel_size)
    header = replace(header, format=format, axes=(), grid=grid, timeline=None, metadata=None)
    return HeldImage(header, image.raster, image.path, image.of_file)
