"""The built-in sample: colourising crops of four public-domain and CC0 photos in scikit-image."""

from pathlib import Path

import numpy as np

from ponoms.basics.files import cache_folder
from ponoms.data.domain import Domain
from ponoms.media.image import HeldImage
from ponoms.media.raster import Raster, resize
from ponoms.media.registry import write_image

SAMPLE = Path("sample")
PHOTOS = ("astronaut", "chelsea", "coffee", "rocket")
CROPS = {"train": 24, "val": 2}  # of each photo; they overlap, so val shows no generalisation
SIZE = 256


def data_folder(data: Path) -> Path:
    """Give the folder that DATA stands for. A real folder named `sample` comes first."""
    if data != SAMPLE or data.is_dir():
        return data
    import skimage.data

    folder = cache_folder("sample")
    random = np.random.default_rng(0)
    for name in PHOTOS:
        photo = getattr(skimage.data, name)()
        for split, count in CROPS.items():
            for index in range(count):
                side = random.integers(160, min(photo.shape[:2]))
                top, left = (random.integers(length - side) for length in photo.shape[:2])
                path = folder / split / f"{name}-{index}.png"
                if not path.exists():
                    colour = resize(photo[top : top + side, left : left + side], SIZE, SIZE)
                    grey = Domain().decode(Domain(channels=1).encode(colour))
                    write_image(path, HeldImage.of(Raster(np.hstack([grey.repeat(3, 2), colour]))))
    return folder
