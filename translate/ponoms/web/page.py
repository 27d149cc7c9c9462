"""The page's layout, and what happens on which event."""

from collections.abc import Callable
from typing import Any

import gradio as gr
from PIL import Image

from ponoms.web import texts
from ponoms.web.handlers import Handlers
from ponoms.web.results import DIFFERENCE_GAIN, KEEP_SECONDS

CANVAS = 512
# The twins' networks are shared, so requests take turns.
IN_TURN: dict[str, Any] = {"concurrency_id": "networks", "concurrency_limit": 1}
PRIVATE: dict[str, Any] = {"api_visibility": "private"}


class Page:
    def __init__(self, handlers: Handlers) -> None:
        self.handlers = handlers
        self.first_name, self.first_pair = next(iter(handlers.pairs.items()))
        for pair in handlers.pairs.values():
            pair.palette()  # a bad file stops the start, rather than a visitor's request
        with gr.Blocks(
            title="ponoms", analytics_enabled=False, delete_cache=(600, KEEP_SECONDS)
        ) as self.blocks:
            gr.HTML(texts.HEADER, padding=False)
            with gr.Row():
                with gr.Column(scale=2, min_width=300):
                    self._add_inputs()
                with gr.Column(scale=5, min_width=300):
                    self._add_results()
            self._connect()

    def _add_inputs(self) -> None:
        names = list(self.handlers.pairs)
        self.pair = gr.Dropdown(names, value=self.first_name, label="Model pair", filterable=False)
        self.direction = gr.Radio(["forward", "reverse"], value="forward", label="Direction")
        self.training_scale = gr.Checkbox(True, label="Work at the scale of training")
        with gr.Tabs() as self.sources:
            with gr.Tab("Image", id="image"):
                self.image = _upload("Upload or paste an image", "upload", 260)
                self.gallery = gr.Gallery(
                    label="Examples",
                    columns=4,
                    allow_preview=False,
                    interactive=False,
                    buttons=[],
                    format="png",
                    height="auto",
                    show_label=False,
                    elem_id="examples",
                )
            # Gradio misses a change of a tab's visibility while the page is still loading.
            with gr.Tab("Paint", visible=bool(self.first_pair.palette())) as self.paint_tab:
                self.canvas = gr.ImageEditor(
                    type="filepath",
                    format="png",
                    sources=(),
                    transforms=(),
                    layers=False,
                    canvas_size=(CANVAS, CANVAS),
                    show_label=False,
                    buttons=["fullscreen"],
                    height=420,
                    elem_id="canvas",
                )
                self.legend = gr.HTML(padding=False)
                self.paint_button = gr.Button("Translate the painting", variant="primary")
            with gr.Tab("Files"):
                self.files = gr.File(
                    file_count="multiple",
                    label="Any kind: 16-bit, many bands, stacks, short clips",
                    elem_id="files",
                )
                self.files_button = gr.Button("Translate the files", variant="primary")
                self.archive = gr.File(label="All results", interactive=False, elem_id="archive")
                self.archive_report = gr.HTML(padding=False)

    def _add_results(self) -> None:
        with gr.Row(elem_id="sides"):
            self.input = _result("Input", "input")
            self.outputs = [_result("Without PONO-MS", "without"), _result("With PONO-MS", "with")]
        self.timing = gr.HTML(padding=False, elem_id="timing")
        with gr.Column() as self.style_section, gr.Accordion("Styles, from the same codes"):
            self.style_rows = [
                gr.Gallery(
                    label=title,
                    columns=4,
                    format="png",
                    interactive=False,
                    height="auto",
                    buttons=["download"],
                    elem_classes="styles",
                )
                for title in ("Without PONO-MS", "With PONO-MS")
            ]
            with gr.Row():
                with gr.Column():
                    self.style_count = gr.Slider(1, 8, 4, step=1, label="Styles")
                    self.style_seed = gr.Number(
                        0, precision=0, minimum=0, maximum=2**31, label="Seed"
                    )
                self.style_image = _upload("Or take the look of this image", "style-image", 180)
        with gr.Row():
            with gr.Column(min_width=300), gr.Tabs():
                with gr.Tab("Slider"):
                    self.slider = gr.ImageSlider(
                        format="png",
                        type="filepath",
                        label="Without | with",
                        interactive=False,
                        buttons=["fullscreen"],
                        elem_id="slider",
                        elem_classes="picture",
                    )
                both_twins = all(self.first_pair.slots())
                with gr.Tab("Difference", visible=both_twins) as self.difference_tab:
                    self.difference = _result(f"|with − without| × {DIFFERENCE_GAIN}", "difference")
            with gr.Column(min_width=300):
                self.about = gr.HTML(padding=False, elem_id="about")
                self.downloads = gr.File(
                    file_count="multiple",
                    label="Lossless results",
                    interactive=False,
                    elem_id="downloads",
                )
        with gr.Accordion("Moment maps: PONO's mean and standard deviation in the encoder"):
            self.moments = gr.Image(
                format="png",
                show_label=False,
                interactive=False,
                buttons=["download", "fullscreen"],
                elem_id="moments",
            )

    def _connect(self) -> None:
        handlers = self.handlers
        choices = [self.pair, self.direction, self.training_scale]
        self.results = [
            self.input,
            *self.outputs,
            self.slider,
            self.difference,
            self.moments,
            self.downloads,
            self.timing,
        ]
        single = [self.image, *choices]
        styled = [*single, self.style_count, self.style_seed, self.style_image]
        self.paint_button.click(
            handlers.translate_painting,
            [self.canvas, *choices],
            self.results,
            api_name="translate_painting",
            **IN_TURN,
        )
        self.files_button.click(
            handlers.translate_files,
            [self.files, *choices],
            [self.archive, self.archive_report, *self.results],
            api_name="translate_files",
            **IN_TURN,
        )
        # In the page a change runs these two only if there is something to do; in the API, always.
        unseen = gr.Button(visible=False)
        unseen.click(handlers.translate, single, self.results, api_name="translate", **IN_TURN)
        unseen.click(handlers.styles, styled, self.style_rows, api_name="styles", **IN_TURN)

        def refresh(event: Callable[..., Any]) -> None:
            last: dict[str, Any] = {"trigger_mode": "always_last"} | PRIVATE | IN_TURN
            event(
                self._translate_if_ready, single, self.results, show_progress_on=self.input, **last
            )
            event(self._styles_if_ready, styled, self.style_rows, **last)

        for event in (self.image.change, self.direction.input, self.training_scale.input):
            refresh(event)
        gr.on(
            [self.style_count.release, self.style_seed.change, self.style_image.change],
            self._styles_if_ready,
            styled,
            self.style_rows,
            trigger_mode="always_last",
            **PRIVATE,
            **IN_TURN,
        )
        adapting = list(self._adapt(self.first_name, None))
        adapt = (self._adapt, [self.pair, self.image], adapting)
        self.blocks.load(*adapt, show_progress="hidden", **PRIVATE)
        refresh(self.pair.change(*adapt, show_progress="hidden", **PRIVATE).then)
        self.gallery.select(self._pick_example, self.pair, self.image, **PRIVATE)

    def _translate_if_ready(self, image: str | None, *choices: Any) -> Any:
        return self.handlers.translate(image, *choices) if image else [None] * len(self.results)

    def _styles_if_ready(self, image: str | None, pair: str, *choices: Any) -> Any:
        ready = image and self.handlers.pairs[pair].spec.styled
        return self.handlers.styles(image, pair, *choices) if ready else (None, None)

    def _pick_example(self, pair: str, event: gr.SelectData) -> str:
        return self.handlers.examples(pair)[event.index]

    def _adapt(self, name: str, image: str | None) -> dict[Any, Any]:
        """Show only what this pair can do."""
        pair, examples = self.handlers.pairs[name], self.handlers.examples(name)
        palette, (a, b) = pair.palette(), pair.spec.direction.split("to")
        colours: list[Any] = list(palette.values()) or ["white", "black"]
        ways = [(f"{a} → {b}", "forward"), (f"{b} → {a}", "reverse")]
        updates = {
            self.direction: gr.update(choices=ways, value="forward", visible=pair.spec.two_way),
            self.training_scale: gr.update(visible=pair.spec.training_scale is not None),
            self.sources: gr.update(selected="image"),
            self.image: gr.skip() if image or not examples else examples[0],
            self.gallery: gr.update(value=examples, visible=bool(examples)),
            self.paint_tab: gr.update(visible=bool(palette)),
            self.canvas: gr.update(
                value=Image.new("RGB", (CANVAS, CANVAS), colours[0]),
                brush=gr.Brush(20, colours, colours[min(1, len(colours) - 1)], "fixed"),
            ),
            self.legend: texts.legend(palette),
            self.style_section: gr.update(visible=pair.spec.styled),
            self.slider: gr.update(
                label="Without | with" if all(pair.slots()) else "Input | output"
            ),
            self.difference_tab: gr.update(visible=all(pair.slots())),
            self.about: texts.about(pair),
        }
        for output, row, twin in zip(self.outputs, self.style_rows, pair.slots(), strict=True):
            title = texts.twin_title(twin.shortcut if twin else "ms")
            updates |= {x: gr.update(visible=twin is not None, label=title) for x in (output, row)}
        return updates


def _upload(label: str, elem_id: str, height: int) -> gr.Image:
    image = gr.Image(
        type="filepath",
        image_mode=None,
        sources=["upload", "clipboard"],
        label=label,
        format="png",
        height=height,
        buttons=[],
        elem_id=elem_id,
    )
    # Gradio would open the file with Pillow first, and fail where our reader succeeds or explains.
    vars(image)["preprocess"] = lambda payload: payload and payload.path
    return image


def _result(label: str, elem_id: str) -> gr.Image:
    return gr.Image(
        label=label,
        format="png",
        interactive=False,
        buttons=["fullscreen"],
        min_width=90,
        elem_id=elem_id,
        elem_classes="picture",
    )
