"""What a MODEL argument stands for."""

import os
import re
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from ponoms.basics.errors import PonomsError, first_line
from ponoms.basics.files import in_home
from ponoms.weights.model_file import MODEL_FILE

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the models inside the package; a checkout has them at its top.
SHIPPED = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parents[1] / "models"
HUB_PREFIX = "hf://"


def locate(name: str | os.PathLike[str]) -> Path:
    """A local file or folder, else a shipped name, else a Hub repository."""
    text, path = os.fspath(name), in_home(Path(name))
    if text in shipped_names() and not _may_hold_a_model(path):
        return SHIPPED / text
    if path.exists():
        return path
    if text.startswith(HUB_PREFIX):
        return _download(text)
    raise PonomsError(
        f"{text} does not exist{_where(path)}. MODEL is a run folder, a model file, a Hub "
        f"repository ({HUB_PREFIX}user/name) or a shipped name ({', '.join(shipped_names())})."
    )


def shipped_names() -> list[str]:
    twins = sorted(file.parent.relative_to(SHIPPED) for file in SHIPPED.glob(f"*/*/{MODEL_FILE}"))
    return sorted({name.as_posix() for twin in twins for name in (twin, twin.parent)})


def _may_hold_a_model(path: Path) -> bool:
    """A folder of images or results can well be called `denoise` or `facades`."""
    inner = ("*.safetensors", "*.pth", "config.toml")
    return path.is_file() or any(any(path.glob("*/" * n + x)) for n in range(4) for x in inner)


def _where(path: Path) -> str:
    return "" if path.is_absolute() else f" in {Path.cwd()}"


def _download(name: str) -> Path:
    from huggingface_hub import errors, hf_hub_download

    parts = re.fullmatch(r"([^/@]+/[^/@]+)(?:@([^/]+))?/?(.*)", name.removeprefix(HUB_PREFIX))
    if parts is None:
        raise PonomsError(f"{name} should be {HUB_PREFIX}user/name[@revision][/subfolder].")
    repository, revision, inner = parts.groups()
    file = inner if inner.endswith(".safetensors") else PurePosixPath(inner, MODEL_FILE).as_posix()
    try:
        return Path(hf_hub_download(repository, file, revision=revision and unquote(revision)))
    except Exception as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        if isinstance(error, errors.RevisionNotFoundError):
            cause = f"{repository} on the Hub has no revision {revision}."
        elif isinstance(error, errors.RemoteEntryNotFoundError):
            cause = f"{repository} on the Hub holds no {file}. Name the subfolder that does."
        elif status in (401, 403, 404):
            cause = (
                f"The Hub has no repository {repository} that is open to you. Check the spelling; "
                "for a private one, run `hf auth login` or set HF_TOKEN."
            )
        else:
            cause = f"{repository} could not be fetched from the Hub ({first_line(error)[:120]})."
        raise PonomsError(cause) from error
