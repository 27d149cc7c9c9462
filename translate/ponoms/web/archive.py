"""Several files, translated into a zip with a folder for each twin."""

import zipfile
from collections import Counter
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path, PurePosixPath

from ponoms.basics.errors import FileError, PonomsError
from ponoms.media.registry import split_name
from ponoms.web.request import Request
from ponoms.web.uploads import Upload
from ponoms.web.wording import for_visitor

MOST_FILES = 200


@dataclass(frozen=True)
class Archive:
    path: Path
    done: list[Upload] = field(default_factory=list)
    renamed: list[tuple[str, str]] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def translate_files(request: Request, uploads: list[Upload], stem: str) -> Archive:
    if len(uploads) > MOST_FILES:
        raise PonomsError(
            f"These are {len(uploads)} files, and the page takes {MOST_FILES} at once."
        )
    archive, twins = Archive(request.folder / f"{stem}.zip"), request.pair.twins
    with zipfile.ZipFile(archive.path, "w") as zipped:
        for upload, name in zip(uploads, _distinct_stems(uploads), strict=True):
            try:
                files = [request.translated_file(twin, upload) for twin in twins]
            except FileError as error:
                archive.failures.append(for_visitor(error))
                continue
            for twin, file in zip(twins, files, strict=True):
                zipped.write(
                    file, f"{twin.model.spec.architecture.shortcut}/{name}{split_name(file)[1]}"
                )
                file.unlink()
            archive.done.append(upload)
            if name != split_name(Path(upload.name))[0]:
                archive.renamed.append((upload.name, name + split_name(files[-1])[1]))
    return archive


def _distinct_stems(uploads: list[Upload]) -> list[str]:
    """Files with one stem keep their suffix in it, and those with one name are numbered."""
    names = [PurePosixPath(upload.name.replace("\\", "/")) for upload in uploads]
    own = [split_name(Path(name.name))[0] for name in names]
    rivals, stems = Counter(stem.casefold() for stem in own), {}
    for name, stem in zip(names, own, strict=True):
        stem = name.name if rivals[stem.casefold()] > 1 else stem
        numbered = (f"{stem} ({number})" if number > 1 else stem for number in count(1))
        free = next(x for x in numbered if x.casefold() not in stems)
        stems[free.casefold()] = free
    return [*stems.values()]
