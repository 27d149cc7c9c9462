"""Training on arrays. They are written into the run's folder, so that it resumes as any other."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ponoms.basics.errors import Phrase, PonomsError
from ponoms.media import given_arrays
from ponoms.media.image import Limit, Region
from ponoms.media.registry import write_tiles
from ponoms.media.tiles import Tile
from ponoms.runs.claims import ARRAYS, CONFIG_FILE
from ponoms.settings.training import TrainConfig

PLACES = ("data", "a", "b", "val_a", "val_b")


def arrays_in(settings: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Find the places that are given as an array, or as a list of them."""
    given = {name: settings.get(name) for name in PLACES}
    lists = {name: [*x] if isinstance(x, list | tuple) else [x] for name, x in given.items()}
    return {name: x for name, x in lists.items() if x and all(map(given_arrays.is_array, x))}


@contextmanager
def as_files(settings: Mapping[str, Any], run: Path) -> Iterator[TrainConfig]:
    """Give a config that names the files. They are removed again if no run comes of them."""
    arrays, root = arrays_in(settings), run / ARRAYS
    given = [name for name in PLACES if settings.get(name) is not None]
    if given not in (["data"], ["a", "b"], [*PLACES[1:]]) or given != [*arrays]:
        raise PonomsError(Phrase("Give arrays as {data}, or as {a} and {b}, and no folder beside."))
    rest = {k: v for k, v in settings.items() if k not in (*PLACES, "pixel_size")}
    axes = TrainConfig.checked(rest).axes
    shutil.rmtree(root, ignore_errors=True)  # of a start that was killed
    try:
        for name, folder in _folders(arrays).items():
            for number, array in enumerate(arrays[name]):
                _write(root / folder / f"{number:05d}.tif", array, axes, settings.get("pixel_size"))
        yield TrainConfig.checked({k: v for k, v in rest.items() if k != "axes"} | {"data": root})
    finally:
        if not (run / CONFIG_FILE).exists():
            shutil.rmtree(root, ignore_errors=True)


def _folders(arrays: dict[str, list[Any]]) -> dict[str, str]:
    """Sides with equally many arrays and planes are named as pairs."""
    if "data" in arrays:
        return {"data": "train"}
    counts = ([array.shape[0] if array.ndim > 2 else 0 for array in arrays[x]] for x in "ab")
    of_a, of_b = counts
    are_pairs = len(of_a) == len(of_b) and all(
        x == y or 0 in (x, y) or y % x == 0 for x, y in zip(of_a, of_b, strict=True)
    )
    a, b = ("input", "target") if are_pairs else ("A", "B")
    folders = {"a": f"train/{a}", "b": f"train/{b}", "val_a": f"val/{a}", "val_b": f"val/{b}"}
    return {name: folders[name] for name in arrays}


def _write(path: Path, array: Any, axes: str | None, pixel_size: Any) -> None:
    own = given_arrays.stated_axes(array, axes if axes and len(axes) == array.ndim else None)
    own = own or given_arrays.guessed_axes(array)
    image = given_arrays.open_array(array, own, pixel_size, Limit())
    header, order = image.header, [*range(image.header.planes)]
    if [axis.name for axis in header.axes] == ["Z", "T"]:  # TIFF's dialects have time outermost
        times = header.axes[1].length
        header, order = (
            replace(header, axes=header.axes[::-1]),
            sorted(order, key=lambda n: n % times),
        )
    tiles = (Tile(image.read(Region(plane)), number) for number, plane in enumerate(order))
    path.parent.mkdir(parents=True, exist_ok=True)
    write_tiles(path, replace(header, format="tiff"), tiles)
