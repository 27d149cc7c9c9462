"""What a MODEL argument stands for."""

import logging
import os
import re
from pathlib import Path

from ponoms.basics.errors import PonomsError, first_line
from ponoms.weights.importing import CHECKPOINT_SUFFIXES, import_model, is_foreign_run
from ponoms.weights.model_file import MODEL_FILE, Model

log = logging.getLogger(__name__)

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the models inside the package; a checkout has them at its top.
SHIPPED = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parents[1] / "models"
HUB_PREFIX = "hf://"


def open_model(name: str | os.PathLike[str]) -> Model:
    paths = model_paths(name)
    chosen = next((path for path in paths if path.parent.name != "none"), paths[0])
    if len(paths) > 1:
        log.info("%s holds %d models; using %s.", name, len(paths), chosen.parent)
    return read_model(chosen)


def read_model(path: Path) -> Model:
    if path.is_dir() or path.suffix.lower() in CHECKPOINT_SUFFIXES:
        return import_model(path)
    return Model.read(path)


def locate(name: str | os.PathLike[str]) -> Path:
    """A local file or folder, else a shipped name, else a Hub repository."""
    text, path = os.fspath(name), Path(name)
    if path.exists():
        return path
    if text in shipped_names():
        return SHIPPED / text
    # A mistyped local path should not be sent to a server.
    looks_like_repository = (
        re.fullmatch(r"\w[\w.-]*/[\w.-]+", text)
        and path.suffix not in (*CHECKPOINT_SUFFIXES, ".safetensors")
        and not (path.parent.exists() or (SHIPPED / path.parent).exists())
    )
    if text.startswith(HUB_PREFIX) or looks_like_repository:
        return _download(text.removeprefix(HUB_PREFIX))
    shipped = ", ".join(shipped_names())
    raise PonomsError(
        f"{text} does not exist. MODEL is a run folder, a model file, a Hub repository "
        f"or a shipped name ({shipped})."
    )


def model_paths(name: str | os.PathLike[str]) -> list[Path]:
    """One model, or those of all the runs, seeds and twins in a folder."""
    folder = locate(name)
    if not folder.is_dir() or is_foreign_run(folder):
        return [folder]
    if (folder / MODEL_FILE).is_file():
        return [folder / MODEL_FILE]
    files = [file for depth in (1, 2, 3) for file in folder.glob("*/" * depth + MODEL_FILE)]
    if not files:
        raise PonomsError(f"{folder} holds no {MODEL_FILE}. Has its training reached a save?")
    return sorted(files)


def shipped_names() -> list[str]:
    twins = sorted(file.parent.relative_to(SHIPPED) for file in SHIPPED.glob(f"*/*/{MODEL_FILE}"))
    return sorted({name.as_posix() for twin in twins for name in (twin, twin.parent)})


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    owner, _, rest = name.partition("/")
    repository, _, inner = rest.partition("/")
    file = inner if inner.endswith(".safetensors") else f"{inner}/{MODEL_FILE}".lstrip("/")
    try:
        return Path(hf_hub_download(f"{owner}/{repository}", file))
    except Exception as error:
        raise PonomsError(
            f"{name} is not a local path, and fetching {file} from a Hub repository of that name "
            f"failed ({first_line(error)[:120]})."
        ) from error
