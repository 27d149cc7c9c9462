"""A painted label map. It is drawn here from its shapes, since a browser would blend colours."""

from typing import Annotated, Literal

import numpy as np
from PIL import Image, ImageDraw
from pydantic import BaseModel, Field

from ponoms.data.domain import Domain
from ponoms.media.raster import Raster

BRUSH = 0.04  # its width, as a share of the side

Share = Annotated[float, Field(ge=0, le=1)]
Level = Annotated[int, Field(ge=0, le=255)]


class Shape(BaseModel):
    tool: Literal["box", "brush"]
    colour: tuple[Level, Level, Level]
    points: Annotated[list[tuple[Share, Share]], Field(min_length=1)]


class Painting(BaseModel):
    example: int | None = 0  # that it started from
    shapes: list[Shape] = []

    def drawn(self, size: int, ground: tuple[int, ...], example: Raster | None) -> Raster:
        image = Image.new("RGB", (size, size), ground)
        if example is not None:
            pixels = Domain().encode(example.resized((size, size), labels=True).pixels)
            image.paste(Image.fromarray(Domain().decode(pixels)))
        pen, radius = ImageDraw.Draw(image), BRUSH * size / 2
        for shape in self.shapes:
            points = [(x * size, y * size) for x, y in shape.points]
            if shape.tool == "box":
                pen.rectangle([*np.min(points, 0), *np.max(points, 0)], shape.colour)
                continue
            pen.line(points, shape.colour, round(2 * radius))
            for point in points:
                pen.circle(point, radius, shape.colour)
        return Raster(np.asarray(image))
