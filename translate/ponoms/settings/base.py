"""Settings as Python and TOML files give them, checked with errors that name them."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    field_validator,
)

from ponoms.basics.errors import Phrase, PonomsError, setting
from ponoms.basics.files import in_home
from ponoms.settings.degradation import degradation_text


def checked_axes(axes: str) -> str:
    axes = axes.upper()
    if not {"Y", "X"} <= set(axes) <= set("TZCYX") or len(set(axes)) < len(axes):
        raise ValueError("give Y, X and any of T, Z and C, in the file's order, as in ZYX")
    return axes


Axes = Annotated[str, AfterValidator(checked_axes)]
Degrade = Annotated[str, BeforeValidator(degradation_text)]


class Settings(BaseModel):
    """A field's docstring is its flag's help."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False
    )

    @field_validator("*")
    @classmethod
    def _expand_home(cls, value: Any) -> Any:
        return in_home(value) if isinstance(value, Path) else value

    @classmethod
    def checked(cls, settings: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(dict(settings))
        except ValidationError as error:
            raise explain(error, cls) from error


def explain(error: ValidationError, settings: type[Settings] = Settings) -> PonomsError:
    sentences: list[object] = []
    for problem in error.errors():
        name = str(problem["loc"][0])
        if problem["type"] == "extra_forbidden":
            near = difflib.get_close_matches(name, settings.model_fields, 1)
            hint = f"; did you mean {near[0]!r}?" if near else "."
            sentences.append(f"Unknown setting {name!r}{hint}")
        else:
            sentences.append(Phrase("{}: {}.", setting(name, problem["input"]), problem["msg"]))
    return PonomsError(Phrase(" ".join(["{}"] * len(sentences)), *sentences))
