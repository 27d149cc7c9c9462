"""The page's layout."""

import gradio as gr

from ponoms.web.api import Api
from ponoms.web.choice import MOST_STYLES, Choice
from ponoms.web.live import bind, bind_tab, drop_zone, live
from ponoms.web.markup import render
from ponoms.web.sections.inputs import about_pair, examples, painter
from ponoms.web.sections.results import results
from ponoms.web.sections.training import training
from ponoms.web.site import KEEP_SECONDS, Site

POLL_SECONDS = 3
WAY = ["pair", "reverse", "saves"]


def build_page(site: Site, names_are_public: bool) -> gr.Blocks:
    with gr.Blocks(
        title="ponoms", analytics_enabled=False, delete_cache=(600, KEEP_SECONDS), fill_width=True
    ) as blocks:
        gr.HTML(render("header"), apply_default_css=False)
        with gr.Row():
            with gr.Column(scale=1, min_width=300, elem_id="inputs"):
                _add_inputs(site)
            with gr.Column(scale=3, min_width=300), gr.Tabs(elem_id="views"):
                with gr.Tab("Results", elem_id="results-tab"):
                    live(site, results, [*Choice.model_fields], script="results")
                with gr.Tab("Training", elem_id="training-tab"):
                    live(site, training, ["pair"], POLL_SECONDS)
        Api(site).add_routes(names_are_public)
    return blocks


def _add_inputs(site: Site) -> None:
    """The style sheet hides the controls that the chosen pair has no use for."""
    bind("pair", gr.Dropdown([*site.offers], label="Model pair", filterable=False))
    live(site, about_pair, ["pair", "reverse"], POLL_SECONDS, "pair")
    with gr.Tabs(elem_id="sources"):
        with gr.Tab("Image", elem_id="image-tab") as tab:
            drop_zone(site, "image", "Drop, paste or choose an image")
            live(site, examples, [*WAY, "example", "image"])
            bind_tab("image", tab)
        with gr.Tab("Paint", elem_id="paint-tab") as tab:
            live(site, painter, WAY, script="painter")
            bind_tab("paint", tab)
        with gr.Tab("Files", elem_id="files-tab") as tab:
            drop_zone(site, "files", "Drop or choose images, stacks or short clips", several=True)
            bind_tab("files", tab)
    scale = gr.Checkbox(
        True, label="Work at the size of training", container=False, elem_id="scale"
    )
    bind("training_scale", scale)
    with gr.Column(elem_id="style-controls"):
        with gr.Row():
            bind("styles", gr.Slider(1, MOST_STYLES, 4, step=1, label="Styles", min_width=150))
            bind("seed", gr.Number(0, precision=0, label="Seed", scale=0, min_width=90))
        drop_zone(site, "style_image", "Or take the look of an image")
