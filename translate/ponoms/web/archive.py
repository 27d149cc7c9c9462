"""Several files, translated into a zip with a folder for each twin."""

import zipfile
from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path, PurePosixPath

from ponoms.basics.errors import FileError, PonomsError
from ponoms.media.registry import split_name
from ponoms.web.request import Look, Request
from ponoms.web.uploads import Upload
from ponoms.web.wording import for_visitor

MOST_FILES = 200


@dataclass(frozen=True)
class Archive:
    path: Path
    done: list[Upload]
    renamed: list[tuple[str, str]]
    failures: list[str]
    failed: list[Upload]


def translate_files(
    request: Request, uploads: list[Upload], stem: str, look: Look, only_finished: bool = False
) -> Archive:
    """Each file is translated once, whichever others come and go."""
    if len(uploads) > MOST_FILES:
        raise PonomsError(
            f"These are {len(uploads)} files, and the page takes {MOST_FILES} at once."
        )
    members: dict[str, Path] = {}
    done, renamed, failures, failed = [], [], [], []
    for number, (upload, name) in enumerate(zip(uploads, _distinct_stems(uploads), strict=True)):
        key, report = ("files", upload, look), partial(_report, request, number, len(uploads))
        if only_finished and not request.has_done(key):
            continue
        report(0)
        try:
            files = request.once(key, partial(request.translated_files, upload, look, report))
        except FileError as error:
            failures.append(for_visitor(error))
            failed.append(upload)
            continue
        members |= {f"{twin}/{name}{ending}": file for twin, ending, file in files}
        done.append(upload)
        if name != _own_stem(_place(upload)):
            renamed.append((upload.name, name + files[0][1]))

    def zipped() -> Path:
        with zipfile.ZipFile(path := request.folder / f"{stem}.zip", "w") as archive:
            for name, file in members.items():
                archive.write(file, name)
        return path

    path = request.once((stem, *members.items()), zipped)
    return Archive(path, done, renamed, failures, failed)


def _report(request: Request, number: int, count: int, share: float) -> None:
    request.job.report(f"File {number + 1} of {count}", number + share, count)


def _place(upload: Upload) -> PurePosixPath:
    """Give its path within a dropped folder. No part of it can lead out of the zip."""
    parts = upload.name.replace("\\", "/").replace(":", "-").split("/")
    return PurePosixPath("/".join(part for part in parts if part.strip(". ")) or "image")


def _own_stem(place: PurePosixPath) -> str:
    return str(place.parent / split_name(Path(place.name))[0])


def _distinct_stems(uploads: list[Upload]) -> list[str]:
    """Files with one stem keep their suffix in it, and those with one name are numbered."""
    places = [*map(_place, uploads)]
    rivals, stems = Counter(_own_stem(place).casefold() for place in places), {}
    for place in places:
        stem = str(place) if rivals[_own_stem(place).casefold()] > 1 else _own_stem(place)
        numbered = (f"{stem} ({number})" if number > 1 else stem for number in count(1))
        free = next(x for x in numbered if x.casefold() not in stems)
        stems[free.casefold()] = free
    return [*stems.values()]
