"""The routes for programs. Their names, arguments and results are public."""

from abc import ABCMeta
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.component_meta import ComponentMeta

from ponoms.basics.errors import PonomsError
from ponoms.runs.locate import SHIPPED
from ponoms.web.archive import translate_files
from ponoms.web.choice import MOST_STYLES
from ponoms.web.pictures import pictures_of
from ponoms.web.request import DEFAULT_LOOK, Look, Request
from ponoms.web.site import Site
from ponoms.web.uploads import SentFile, Upload
from ponoms.web.wording import file_name, for_visitor

TWINS = ("Without PONO-MS", "With PONO-MS")

Values = tuple[Any, ...]


class _WithoutStub(ComponentMeta):
    """Gradio's metaclass would write a .pyi file into this package."""

    def __new__(cls, *definition: Any) -> Any:
        return ABCMeta.__new__(cls, *definition)


class UnopenedImage(gr.Image, metaclass=_WithoutStub):
    """Gradio would open the file with Pillow, and fail where our reader succeeds or explains."""

    def preprocess(self, payload: Any) -> Any:
        return payload and payload.path

    def get_block_name(self) -> str:
        return "image"


class Api:
    def __init__(self, site: Site) -> None:
        self.site = site
        own = (n for n, x in site.offers.items() if x.stamp() and x.folder.parent != SHIPPED)
        facades = (n for n, x in site.offers.items() if x.folder == SHIPPED / "facades")
        self.default_pair = next(own, None) or next(facades)

    def add_routes(self, names_are_public: bool) -> None:
        """Gradio describes the routes, with their choices and defaults, even before a login."""
        with gr.Column(visible=False):
            image, style_image = (UnopenedImage(type="filepath", image_mode=None) for _ in "12")
            files = gr.File(file_count="multiple")
            names = [*self.site.offers]
            choices = [
                gr.Dropdown(names, value=self.default_pair) if names_are_public else gr.Textbox(""),
                gr.Radio(["forward", "reverse"], value="forward"),
                gr.Checkbox(True),
            ]
            codes = [gr.Slider(1, MOST_STYLES, 4, step=1), gr.Number(0, precision=0, minimum=0)]
            pictures = [gr.Image(format="png", label=x) for x in ("Input", *TWINS)]
            archive = [gr.File(label="Zip of results"), gr.JSON(label="Failures")]
            routes: list[tuple[Any, list[Any], list[Any]]] = [
                (self.translate, [image, *choices], [*pictures, _files("Full results")]),
                (self.translate_files, [files, *choices], archive),
                (self.styles, [image, *choices, *codes, style_image], [*map(_files, TWINS)]),
            ]
            for route, inputs, outputs in routes:
                gr.Button().click(route, inputs, outputs, api_name=route.__name__)

    def translate(
        self, image: str | None, pair: str, direction: str, training_scale: bool
    ) -> Values:
        """Translate one image with both twins."""
        with self._request(pair, direction, training_scale) as request:
            given = request.read(self._upload(image))
            comparison = request.compare(given, file_name(given.name))
            pictures, results = pictures_of(request, comparison), comparison.results
            shown = {
                x.shortcut == "none": str(y) for x, y in zip(results, pictures.outputs, strict=True)
            }
            downloads = [str(result.download) for result in results]
            return str(pictures.input), shown.get(True), shown.get(False), downloads

    def translate_files(
        self, files: list[str] | None, pair: str, direction: str, training_scale: bool
    ) -> Values:
        """Translate several files into a zip, and say why any of them failed."""
        with self._request(pair, direction, training_scale) as request:
            archive = translate_files(
                request, [*map(self._upload, files or [""])], "translated", DEFAULT_LOOK
            )
            if not archive.done:
                raise PonomsError(" ".join(archive.failures))
            return str(archive.path), archive.failures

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
            if not request.pair.spec.styled:
                raise PonomsError(f"A {request.pair.spec.method} model has one output per input.")
            look = Look(
                int(count), int(seed or 0), self._upload(style_image) if style_image else None
            )
            rows = request.styles(request.read(self._upload(image)), "result", look)
            shown = {row[0].shortcut == "none": [str(x.download) for x in row] for row in rows}
            return shown.get(True, []), shown.get(False, [])

    def _upload(self, file: str | None) -> Upload:
        if not file:
            raise PonomsError("Choose an image first.")
        return self.site.upload(SentFile(name=Path(file).name, path=file))

    @contextmanager
    def _request(self, pair: str, direction: str, training_scale: bool) -> Iterator[Request]:
        try:
            name, reverse = pair or self.default_pair, direction == "reverse"
            with self.site.request(name, reverse, training_scale) as request:
                yield request
        except PonomsError as error:  # Gradio shows the message as HTML
            raise gr.Error(
                escape(for_visitor(error), quote=False), print_exception=False
            ) from error


def _files(label: str) -> gr.File:
    return gr.File(file_count="multiple", label=label)
