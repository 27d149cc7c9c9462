"""The page's layout."""

import gradio as gr

from ponoms.web.api import Api
from ponoms.web.archive import MOST_FILES
from ponoms.web.choice import HIGHEST_SEED, MOST_STYLES
from ponoms.web.live import controls, drop_zone, live, live_job
from ponoms.web.markup import render
from ponoms.web.memory import KEEP_SECONDS
from ponoms.web.sections.inputs import about_pair, examples, painter
from ponoms.web.sections.results import results
from ponoms.web.sections.training import training
from ponoms.web.site import Site

POLL_SECONDS = 3
WAY = ["pair", "reverse", "renewals"]


def build_page(site: Site, names_are_public: bool) -> gr.Blocks:
    with gr.Blocks(
        title="ponoms", analytics_enabled=False, delete_cache=(60, KEEP_SECONDS), fill_width=True
    ) as blocks:
        gr.HTML(render("header"), apply_default_css=False)
        with gr.Row():
            with gr.Column(scale=1, min_width=300, elem_id="inputs"):
                _add_inputs(site)
            with gr.Column(scale=3, min_width=300), gr.Tabs(elem_id="views"):
                with gr.Tab("Results", elem_id="results-tab"):
                    live_job(site, results, ["progress", "results", "slices", "zoom"])
                with gr.Tab("Training", elem_id="training-tab"):
                    live(site, training, ["pair"], POLL_SECONDS)
        Api(site).add_routes(names_are_public)
    return blocks


def _add_inputs(site: Site) -> None:
    """The style sheet hides the controls that the chosen pair has no use for."""
    controls(site, "pairs", ("uploads", "enlarge"))
    live(site, about_pair, ["pair", "reverse"], POLL_SECONDS, "pair")
    with gr.Tabs(elem_id="sources"):
        with gr.Tab("Image", elem_id="image-tab"):
            drop_zone(site, "image", "Drop, paste or choose an image")
            live(site, examples, [*WAY, "example", "image"])
        with gr.Tab("Paint", elem_id="paint-tab"):
            live(site, painter, WAY, script="painter")
        with gr.Tab("Files", elem_id="files-tab"):
            drop_zone(
                site,
                "files",
                f"Drop or choose up to {MOST_FILES} images, stacks or short clips, or a folder",
                several=True,
            )
    controls(site, "scale")
    controls(site, "strength")
    with gr.Column(elem_id="style-controls"):
        controls(site, "look", most_styles=MOST_STYLES, highest_seed=HIGHEST_SEED)
        drop_zone(site, "style_image", "Or take the look of an image")
