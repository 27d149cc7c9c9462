"""A visitor's current input and choices. The browser holds them, and sends them with every call."""

from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    Field,
    FiniteFloat,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from ponoms.settings.translation import Strength
from ponoms.web.painting import Painting, Share
from ponoms.web.uploads import SentFile

MOST_STYLES, HIGHEST_SEED = 8, 2**31 - 1


class Choice(BaseModel):
    pair: str = ""
    reverse: bool = False
    training_scale: bool = True
    strength: Strength = 1  # for the pairs that have one
    source: Literal["image", "paint", "files"] = "image"
    image: list[SentFile] = []  # if there is none, the example
    whole: bool = False  # all the planes of that image are wanted, as a zip
    example: Annotated[int, Field(ge=0)] = 0
    plane: Annotated[int, Field(ge=0)] | None = None  # of a stack; by default the middle one
    paintings: dict[str, Painting] = {}  # by pair
    files: list[SentFile] = []
    previewed: str = ""  # the id of one of those; by default the first
    styles: Annotated[int, Field(ge=1, le=MOST_STYLES)] = 4
    seed: Annotated[int, Field(ge=0, le=HIGHEST_SEED)] = 0
    style_image: list[SentFile] = []
    black: FiniteFloat | None = None  # by default, what suits the input
    white: FiniteFloat | None = None
    line: tuple[Share, Share, Share, Share] | None = None  # of the profile
    details: bool = False
    cancelled: bool = False  # until the next change, other than of the list of files
    renewals: int = 0  # how often the run has saved, or the results have expired, on show

    @field_validator("*", mode="wrap")
    @classmethod
    def _or_default(
        cls, value: Any, check: ValidatorFunctionWrapHandler, of: ValidationInfo
    ) -> Any:
        """The controls send no bad value, but none may break a section either."""
        try:
            return check(value)
        except ValidationError:
            return cls.model_fields[str(of.field_name)].get_default()
