"""Visitors' files. A visitor can name any path, so none is read before it has been checked here."""

from pathlib import Path

from pydantic import BaseModel

from ponoms.basics.errors import FileError

INDEXES = (".vms", ".vmu", ".mrxs")  # of slides; they could name any file on the server


class SentFile(BaseModel):
    """What a browser or a program says that it has sent."""

    name: str  # as it is on the visitor's machine
    path: str | None = None
    problem: str = ""  # why it has no path; with neither, it is on its way


class Upload:
    """Has either a path inside the folder of uploads, or a problem."""

    def __init__(self, sent: SentFile, uploads: Path) -> None:
        self.name, self.problem = sent.name, sent.problem
        self._path = _file_within(uploads, sent.path) if sent.path else None
        if self._path and self._path.suffix.lower() in INDEXES:
            self._path, self.problem = None, "it names other files, so only the command can read it"
        elif sent.path and self._path is None:
            self.problem = "the server no longer has it; add it again"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Upload) and vars(self) == vars(other)

    def __hash__(self) -> int:
        """Gradio files an upload under the digest of its content."""
        return hash((self.name, self._path))

    def require_path(self) -> Path:
        if self._path is None:
            raise FileError(self.name, self.problem)
        return self._path


def _file_within(folder: Path, claimed: str) -> Path | None:
    # By its text first: on Windows, merely resolving a network path calls its host.
    if not Path(claimed).is_relative_to(folder):
        return None
    try:
        path = Path(claimed).resolve()
        return path if path.is_relative_to(folder) and path.is_file() else None
    except (OSError, ValueError):  # too long, or with a null byte
        return None
