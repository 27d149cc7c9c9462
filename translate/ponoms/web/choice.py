"""A visitor's current input and choices. The browser holds them, and sends them with every call."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from ponoms.web.painting import Painting
from ponoms.web.uploads import SentFile

MOST_STYLES = 8


class Choice(BaseModel):
    pair: str
    reverse: bool = False
    training_scale: bool = True
    source: Literal["image", "paint", "files"] = "image"
    image: list[SentFile] = []  # if there is none, the example
    example: Annotated[int, Field(ge=0)] = 0
    plane: Annotated[int, Field(ge=0)] | None = None  # of a stack; by default the middle one
    paintings: dict[str, Painting] = {}  # by pair
    files: list[SentFile] = []
    styles: Annotated[int, Field(ge=1, le=MOST_STYLES)] = 4
    seed: int = 0
    style_image: list[SentFile] = []
    details: bool = False
    saves: int = 0  # how often the run has saved while it was shown
