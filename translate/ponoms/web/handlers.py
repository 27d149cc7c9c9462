"""The page's functions. Most are also its API endpoints, whose argument names are public."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr
from PIL import Image

from ponoms.basics.errors import PonomsError
from ponoms.media.stills import from_pillow
from ponoms.web import texts
from ponoms.web.pairs import Pair
from ponoms.web.results import Request, Shown, fresh_folder

Values = tuple[Any, ...]


class Handlers:
    def __init__(self, pairs: dict[str, Pair], scratch: Path, megapixels: float) -> None:
        self.pairs, self.scratch, self.megapixels = pairs, scratch, megapixels

    def translate(
        self, image: str | None, pair: str, direction: str, training_scale: bool
    ) -> Values:
        """Translate one image with both twins."""
        with self._request(pair, direction, training_scale) as request:
            path = _required(image)
            return _values(request.compare(request.read(path), path.stem))

    def translate_painting(
        self, painting: dict[str, Any] | None, pair: str, direction: str, training_scale: bool
    ) -> Values:
        """Translate a painted label map."""
        with self._request(pair, direction, training_scale) as request:
            path = _required((painting or {}).get("composite"))
            request.read(path)  # for its limits
            with Image.open(path) as painted:
                background = next(iter(request.pair.palette().values()), "black")
                canvas = Image.new("RGBA", painted.size, background)
                canvas.alpha_composite(painted.convert("RGBA"))
            return _values(request.compare(from_pillow(canvas.convert("RGB")), "painting"))

    def translate_files(
        self, files: list[str] | None, pair: str, direction: str, training_scale: bool
    ) -> Values:
        """Translate several files into a zip, and show the first."""
        with self._request(pair, direction, training_scale) as request:
            archive, done, failures = request.archive([_required(file) for file in files or [""]])
            if not done:
                raise PonomsError(" ".join(failures))
            shown = request.compare(request.read(done[0], first_frame=True), done[0].stem)
            return str(archive), texts.archive_report(len(done), failures), *_values(shown)

    def styles(
        self,
        image: str | None,
        pair: str,
        direction: str,
        training_scale: bool,
        count: int,
        seed: int,
        style_image: str | None = None,
    ) -> Values:
        """A row of styles from each twin of a MUNIT or DRIT pair, drawn with the same codes."""
        with self._request(pair, direction, training_scale) as request:
            example = request.read(Path(style_image)) if style_image else None
            rows = request.styles(
                request.read(_required(image)), int(count), int(seed or 0), example
            )
            return tuple([str(path) for path in row] for row in rows)

    def examples(self, pair: str) -> list[str]:
        """Fresh copies, because Gradio serves only its own folder, and clears it of old files."""
        folder = fresh_folder(self.scratch)
        return [shutil.copy(path, str(folder)) for path in self.pairs[pair].examples()]

    @contextmanager
    def _request(self, pair: str, direction: str, training_scale: bool) -> Iterator[Request]:
        try:
            reverse = direction == "reverse"
            yield Request(self.pairs[pair], reverse, training_scale, self.scratch, self.megapixels)
        except PonomsError as error:  # Gradio shows the message as HTML
            raise gr.Error(escape(str(error), quote=False), print_exception=False) from error


def _required(file: str | None) -> Path:
    if not file:
        raise PonomsError("Choose an image first.")
    return Path(file)


def _values(shown: Shown) -> Values:
    return (
        str(shown.input),
        *(path and str(path) for path in shown.outputs),
        tuple(map(str, shown.slider)),
        shown.difference and str(shown.difference),
        str(shown.moments),
        [str(path) for path in shown.downloads],
        texts.timing(shown.seconds),
    )
