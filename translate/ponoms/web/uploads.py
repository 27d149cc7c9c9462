"""Visitors' files. A visitor can name any path, so none is read before it has been checked here."""

import shutil
from pathlib import Path

from pydantic import BaseModel

from ponoms.basics.errors import FileError, PonomsError
from ponoms.media.listings import file_version
from ponoms.media.registry import format_of
from ponoms.web.memory import Memory


class SentFile(BaseModel):
    """What a browser or a program says that it has sent."""

    name: str  # as it is on the visitor's machine
    id: str = ""  # by which the browser knows it
    path: str | None = None
    problem: str = ""  # why it has no path; with neither, it is on its way


class Upload:
    """Has either a path inside the folder of uploads, or a problem."""

    def __init__(self, sent: SentFile, memory: Memory) -> None:
        self.name, self.id, self.problem = sent.name, sent.id, sent.problem
        self._memory = memory
        self._path = _file_within(memory.scratch, sent.path) if sent.path else None
        if sent.path and self._path is None:
            self.problem = "the server no longer has it; add it again"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Upload) and vars(self) | {"id": other.id} == vars(other)

    def __hash__(self) -> int:
        """Gradio files an upload under the digest of its content."""
        return hash((self.name, self._path))

    def require_path(self) -> Path:
        """Give a copy that lies alone in its folder, so that no reader finds side files."""
        path = self._path
        if path is None:
            raise FileError(self.name, self.problem)

        def copy(folder: Path) -> Path:
            alone = shutil.copyfile(path, folder / path.name)
            if format_of(alone).names_other_files:
                raise PonomsError("it names other files, so only the command can read it")
            return alone

        try:
            return self._memory.remembered((path, file_version(path)), copy)
        except (PonomsError, OSError) as error:
            raise FileError.of(self.name, error) from error


def _file_within(folder: Path, claimed: str) -> Path | None:
    # By its text first: on Windows, merely resolving a network path calls its host.
    if not Path(claimed).is_relative_to(folder):
        return None
    try:
        path = Path(claimed).resolve()
        return path if path.is_relative_to(folder) and path.is_file() else None
    except (OSError, ValueError):  # too long, or with a null byte
        return None
