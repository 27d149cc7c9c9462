"""The errors that a user can remedy. They name settings, which each front end words its own way."""

import errno
import shlex
import string
from collections.abc import Callable, Sequence
from typing import TypeGuard

Spelling = Callable[[str, object], str]  # of a setting, and its value or None


def as_keyword(name: str, value: object) -> str:
    """For Python and TOML: `format='tiff'`."""
    return f"`{name}`" if value is None else f"`{name}={value!r}`"


def as_flag(name: str, value: object) -> str:
    """For the command line: `--format tiff`."""
    flag = name.replace("_", "-")
    if value is None or isinstance(value, bool):
        return f"--no-{flag}" if value is False else f"--{flag}"
    words = value if isinstance(value, tuple | list) else [value]
    return f"--{flag} {shlex.join(map(str, words))}"


class Phrase:
    """Text that names settings, as in `Phrase("{} needs {format}.", path, format="tiff")`.

    Each `{name}` is a setting, with the value of that keyword if there is one. Each `{}` takes the
    next fact. Whatever comes from a user or a file must be a fact, never part of the template.
    """

    def __init__(self, template: str, /, *facts: object, **values: object) -> None:
        self.template, self.facts = template, facts
        fields = (name for _, name, _, _ in string.Formatter().parse(template))
        self.settings = {name: values.get(name) for name in fields if name and name.isidentifier()}

    def worded(self, spell: Spelling) -> str:
        facts = [x.worded(spell) if isinstance(x, Phrase | Message) else x for x in self.facts]
        spelt = {name: spell(name, value) for name, value in self.settings.items()}
        return self.template.format(*facts, **spelt)

    def __str__(self) -> str:
        return self.worded(as_keyword)


Text = str | Phrase


def setting(name: str, value: object = None) -> Phrase:
    """One whose name is not known in advance, to be a fact in another phrase."""
    return Phrase(f"{{{name}}}", **{name: value})


def worded(text: object, spell: Spelling) -> str:
    return text.worded(spell) if isinstance(text, Phrase | Message) else str(text)


class Message:
    """What is wrong, and what to do about it. It can be logged as it is."""

    def __init__(self, cause: Text, remedy: Text | None = None) -> None:
        self.cause, self.remedy = cause, remedy

    def worded(self, spell: Spelling) -> str:
        cause = worded(self.cause, spell)
        if self.remedy is None:
            return cause
        return f"{cause.removesuffix('.')}. {worded(self.remedy, spell)}"

    def __str__(self) -> str:
        return self.worded(as_keyword)


class PonomsError(Message, Exception):
    """A problem that the user can remedy; shown without a traceback."""

    def about(self, subject: object) -> "PonomsError":
        """The same, after the name of the file or the setting that it is about."""
        return PonomsError(Phrase("{}: {}", subject, self.cause), self.remedy)


class FileError(PonomsError):
    """One file cannot be read or translated. Others may well go on."""

    def __init__(self, path: object, problem: Text, remedy: Text | None = None) -> None:
        super().__init__(Phrase("{}: {}", path, problem), remedy)
        self.path, self.problem = path, problem
        self.args = path, problem, remedy  # from which it is unpickled

    def about(self, subject: object) -> "FileError":
        return FileError(subject, self.problem, self.remedy)

    @staticmethod
    def of(path: object, error: BaseException) -> "FileError":
        if isinstance(error, FileError):
            return error.about(path)
        if isinstance(error, PonomsError):
            return FileError(path, error.cause, error.remedy)
        of_system = getattr(error, "strerror", None)
        return FileError(path, of_system or f"{type(error).__name__}: {first_line(error)}")


def is_disk_full(error: object) -> TypeGuard[OSError]:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def abridged(items: Sequence[object], most: int = 8) -> str:
    """Name the first few items and count the rest."""
    named = ", ".join(str(item) for item in items[:most])
    return named if len(items) <= most else f"{named} and {len(items) - most} more"


def first_line(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def newer_format(path: object, found: object, known: int) -> PonomsError:
    return PonomsError(
        f"{path} has a newer format (version {found}) than this ponoms reads ({known}).",
        "Upgrade ponoms.",
    )


def needs_extra(kind: str, extra: str) -> PonomsError:
    return PonomsError(f"{kind} needs another package", f'Run: pip install "pono-ms[{extra}]"')
