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


def translate_files(request: Request, uploads: list[Upload], stem: str, look: Look) -> Archive:
    """Each file is translated once, whichever others come and go."""
    if len(uploads) > MOST_FILES:
        raise PonomsError(
            f"These are {len(uploads)} files, and the page takes {MOST_FILES} at once."
        )
    members: dict[str, Path] = {}
    done, renamed, failures = [], [], []
    for number, (upload, name) in enumerate(zip(uploads, _distinct_stems(uploads), strict=True)):
        request.job.report(f"File {number + 1} of {len(uploads)}", number, len(uploads))
        try:
            files = request.once(
                ("files", upload, look), partial(request.translated_files, upload, look)
            )
        except FileError as error:
            failures.append(for_visitor(error))
            continue
        members |= {f"{twin}/{name}{ending}": file for twin, ending, file in files}
        done.append(upload)
        if name != split_name(Path(upload.name))[0]:
            renamed.append((upload.name, name + files[0][1]))

    def zipped() -> Path:
        with zipfile.ZipFile(path := request.folder / f"{stem}.zip", "w") as archive:
            for name, file in members.items():
                archive.write(file, name)
        return path

    return Archive(request.once((stem, *members.items()), zipped), done, renamed, failures)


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
