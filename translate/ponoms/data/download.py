"""Fetching the standard pix2pix and CycleGAN sets from their publishers."""

import shutil
import tarfile
import tempfile
import urllib.request
import zipfile
from http.client import HTTPException
from pathlib import Path, PurePosixPath

from ponoms.basics.errors import Phrase, PonomsError, first_line
from ponoms.basics.progress import progress_bar

PUBLISHER = "https://efrosgans.eecs.berkeley.edu"
PAIRED = ("facades", "maps", "edges2shoes", "edges2handbags", "night2day")
UNPAIRED = (
    "horse2zebra", "apple2orange", "summer2winter_yosemite", "monet2photo", "cezanne2photo",
    "ukiyoe2photo", "vangogh2photo", "iphone2dslr_flower",
)  # fmt: skip
ARCHIVES = {name: f"pix2pix/datasets/{name}.tar.gz" for name in PAIRED} | {
    name: f"cyclegan/datasets/{name}.zip" for name in UNPAIRED
}


def fetch_dataset(name: str, parent: Path, mirror: str = PUBLISHER) -> Path:
    """Download and unpack into `parent/name`, which appears only once it is whole."""
    if name not in ARCHIVES:
        raise PonomsError(f"There is no data set {name!r}. Choose from: {', '.join(ARCHIVES)}.")
    folder = parent / name
    if folder.exists():
        raise PonomsError(
            f"{folder} exists already.", Phrase("Remove it, or choose another {out}.")
        )
    parent.mkdir(parents=True, exist_ok=True)
    url = f"{mirror.rstrip('/')}/{ARCHIVES[name]}"
    with tempfile.TemporaryDirectory(prefix=".ponoms-", dir=parent) as scratch:
        archive, unpacked = Path(scratch, PurePosixPath(url).name), Path(scratch, "unpacked")
        _download(url, archive)
        try:
            _unpack(archive, unpacked)
        except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
            raise PonomsError(f"{url} was not unpacked: {first_line(error)}") from error
        (unpacked / name if (unpacked / name).is_dir() else unpacked).rename(folder)
    return folder


def _download(url: str, path: Path) -> None:
    try:
        with urllib.request.urlopen(url, timeout=30) as response, path.open("wb") as file:
            expected = int(response.headers.get("Content-Length", 0))
            with progress_bar(expected, path.name, "B", unit_scale=True) as bar:
                while chunk := response.read(1 << 20):
                    bar.update(file.write(chunk))
            if file.tell() < expected:
                raise ConnectionError("the connection closed early")
    except (OSError, HTTPException, ValueError) as error:
        raise PonomsError(
            f"Could not download {url} ({first_line(error)}).",
            Phrase("Try again, or name a {mirror}."),
        ) from error


def _unpack(archive: Path, folder: Path) -> None:
    folder.mkdir()
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            _check([(m.filename, m.file_size, True) for m in zipped.infolist()], folder)
            zipped.extractall(folder)
    else:
        with tarfile.open(archive) as tar:
            _check([(m.name, m.size, m.isfile() or m.isdir()) for m in tar], folder)
            tar.extractall(folder, filter="data")


def _check(members: list[tuple[str, int, bool]], folder: Path) -> None:
    for name, _, ordinary in members:
        if not ordinary or not (folder / name).resolve().is_relative_to(folder.resolve()):
            raise PonomsError(f"The archive is unsafe: {name!r} is a link or leaves its folder.")
    needed = sum(size for _, size, _ in members)
    if needed > shutil.disk_usage(folder).free:
        raise PonomsError(
            f"Unpacking needs {needed / 1e9:.1f} GB.", Phrase("Choose an {out} with room.")
        )
