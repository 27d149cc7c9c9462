"""Makes the clean images that the shipped `denoise` pair is trained on.

    python scripts/scenes.py datasets/denoise --photos Train400/

It draws dead leaves and fluorescent samples, and adds each photo as it is and in softer, darker
forms. The same arguments give the same files.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

SIDE = 256
DEAD_LEAVES, SAMPLES = 300, 700
HELD_OUT_EVERY = 20
Random = np.random.Generator


def log_uniform(random: Random, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def clouds(random: Random, sigma: float) -> np.ndarray:
    """Smooth noise with a spread of 1."""
    spectrum = np.fft.rfft2(random.standard_normal((SIDE, SIDE)))
    field = np.fft.irfft2(ndimage.fourier_gaussian(spectrum, sigma, SIDE))
    return (field - field.mean()) / field.std()


def texture(random: Random) -> np.ndarray:
    """A positive pattern around 1, with detail at several scales."""
    finest = log_uniform(random, 1, 4)
    field = sum(random.uniform(0.3, 1) * clouds(random, finest * 3**n) for n in range(3))
    return np.exp(log_uniform(random, 0.04, 0.5) * field)


def dead_leaves(random: Random) -> np.ndarray:
    """Discs, boxes and bars that hide each other, with a power law of sizes as in photos."""
    side, smallest = 2 * SIDE, log_uniform(random, 3, 40)
    canvas = Image.new("F", (side, side), 0.5)
    draw, turn = ImageDraw.Draw(canvas), random.uniform(0, 90) * random.integers(2)
    for _ in range(int(3e5 / smallest**2)):
        radius, shade = min(smallest / random.random() ** 0.5, side / 3), random.beta(2, 2)
        x, y = random.uniform(0, side, 2)
        if (kind := random.random()) < 0.5:
            draw.circle((x, y), radius, shade)
        elif kind < 0.85:
            draw.regular_polygon((x, y, radius), 4, int(turn), shade)  # type: ignore[arg-type]
        else:
            across, down = 3 * radius * random.standard_normal(2)
            draw.line((x, y, x + across, y + down), shade, int(random.integers(1, 8)))
    image = np.asarray(canvas.resize((SIDE, SIDE), Image.Resampling.BOX))
    image = image * texture(random) ** random.uniform(0, 0.5)
    return ndimage.gaussian_filter(image, random.uniform(0, 1.2))


def splatted(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Light at points between pixels, shared among the four around each."""
    image, corners = np.zeros(SIDE * SIDE), np.floor(points)
    for offset in np.ndindex(2, 2):
        shares = (1 - np.abs(points - corners - offset)).prod(1)
        rows, columns = ((corners + offset).astype(int) % SIDE).T
        image += np.bincount(rows * SIDE + columns, weights * shares, SIDE * SIDE)
    return image.reshape(SIDE, SIDE)


def filaments(random: Random) -> np.ndarray:
    """Stiff and aligned as actin is, or short and winding as mitochondria are."""
    length, bend = int(log_uniform(random, 15, 500)), log_uniform(random, 0.003, 0.15)
    count = int(log_uniform(random, 1500, 60000) / length) + 1
    headings = random.uniform(0, np.pi) + log_uniform(random, 0.1, 3) * random.normal(size=count)
    turns = ndimage.gaussian_filter1d(random.normal(0, bend, (count, length)), 4)
    angles = headings[:, None] + turns.cumsum(1)
    paths = np.stack([np.sin(angles), np.cos(angles)], 2).cumsum(1) / 2
    points = (paths + random.uniform(0, SIDE, (count, 1, 2))).reshape(-1, 2)
    image = splatted(points, random.lognormal(0, 0.6, count).repeat(length))
    return ndimage.gaussian_filter(image, random.uniform(0, 1.2)) * texture(random)


def spots(random: Random) -> np.ndarray:
    count = int(log_uniform(random, 8, 4000))
    image = splatted(random.uniform(0, SIDE, (count, 2)), random.lognormal(0, 0.7, count))
    return ndimage.gaussian_filter(image, log_uniform(random, 0.4, 2.5))


def cells(random: Random) -> np.ndarray:
    """Nuclei, or the membranes of a tissue, around scattered centres."""
    from scipy.spatial import KDTree

    spacing = log_uniform(random, 12, 110)
    centres = random.uniform(0, SIDE, (int((SIDE / spacing) ** 2) + 2, 2))
    warp = [0.07 * spacing * clouds(random, spacing / 3) for _ in range(2)]
    places = (np.indices((SIDE, SIDE)) + warp).reshape(2, -1).T
    distances, owners = KDTree(centres).query(places, 2)
    nearest, second = distances.T.reshape(2, SIDE, SIDE)
    brightness, size = random.lognormal(0, [[0.4], [0.2]], (2, len(centres)))[:, owners[:, 0]]
    if random.random() < 0.35:
        image = np.exp(-np.square((second - nearest) / random.uniform(1.5, 5)))
    else:
        radius = random.uniform(0.2, 0.5) * spacing * size.reshape(SIDE, SIDE)
        image = np.minimum(radius - nearest, second - nearest - 1).clip(0, 2)
        image = image * brightness.reshape(SIDE, SIDE)
    return image * texture(random)


def sample(random: Random) -> np.ndarray:
    """One to three stains under a microscope's blur, with light from out of focus."""
    image = np.zeros((SIDE, SIDE))
    for _ in range(random.integers(1, 4)):
        stain = [filaments, filaments, spots, cells, cells][random.integers(5)](random)
        if random.random() < 0.6:  # it lies only in parts of the field
            patches = clouds(random, log_uniform(random, 10, 40)) + random.uniform(-0.5, 1)
            stain = stain * (random.uniform(1, 6) * patches).clip(0, 1)
        stain = ndimage.gaussian_filter(stain, log_uniform(random, 0.6, 2.8))
        image += random.uniform(0.2, 1) * stain / max(np.percentile(stain, 99.8), 1e-9)
    haze = ndimage.gaussian_filter(image, log_uniform(random, 3, 20))
    image = image + log_uniform(random, 0.05, 3) * haze
    image = image / max(np.percentile(image, 99.9), 1e-9) + log_uniform(random, 0.002, 0.2)
    return 1 - 0.7 * image / image.max() if random.random() < 0.1 else image * 0.7  # bright field


def softer(photo: np.ndarray, random: Random) -> np.ndarray:
    """Darker, larger and less sharp, as a microscope's images are."""
    image = ndimage.zoom(photo ** random.uniform(1, 4), random.uniform(1, 1.8), order=3)
    image = ndimage.gaussian_filter(image, random.uniform(0.3, 1.8))
    return image * random.uniform(0.4, 1) / image.max() + max(random.uniform(-0.05, 0.05), 0)


def scenes(photos: list[Path]) -> Iterator[tuple[int, str, np.ndarray]]:
    for kind, (draw, count) in enumerate([(dead_leaves, DEAD_LEAVES), (sample, SAMPLES)]):
        for number in range(count):
            yield number, draw.__name__, draw(np.random.default_rng([kind, number]))
    for number, path in enumerate(photos):
        photo = np.asarray(Image.open(path).convert("L")) / 255
        random = np.random.default_rng([2, number])
        yield number, "photo", photo
        yield number, "toned", photo ** random.uniform(0.7, 1.5) * random.uniform(0.6, 1)
        yield number, "soft", softer(photo, random)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("out", type=Path)
    parser.add_argument("--photos", type=Path, help="a folder of clean photos")
    options = parser.parse_args()
    for number, kind, image in scenes(sorted(options.photos.iterdir()) if options.photos else []):
        folder = options.out / ("train" if number % HELD_OUT_EVERY else "val")
        folder.mkdir(parents=True, exist_ok=True)
        pixels = np.rint(65535 * (image / max(image.max(), 1)).clip(0)).astype(np.uint16)
        Image.fromarray(pixels).save(folder / f"{kind}_{number:04d}.png", compress_level=1)


if __name__ == "__main__":
    main()
