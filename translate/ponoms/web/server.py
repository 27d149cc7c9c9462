"""Serving the page, privately by default."""

import logging
import os
import tempfile
import time
from pathlib import Path

import gradio as gr

from ponoms.basics.errors import Phrase, PonomsError, first_line
from ponoms.basics.interrupts import stop_requests
from ponoms.settings.choices import LOOPBACK
from ponoms.web.offers import Offer
from ponoms.web.page import build_page
from ponoms.web.site import Site

log = logging.getLogger(__name__)

SWEEP_SECONDS = 60


def serve(
    offers: dict[str, Offer],
    host: str,
    port: int | None,
    auth: tuple[str, str] | None,
    megapixels: float | None,
    upload_megabytes: int,
) -> None:
    """Until a signal to stop. Uploads and results live in one folder, which goes with it."""
    with tempfile.TemporaryDirectory(prefix="ponoms-page-") as scratch, stop_requests() as stop:
        folder = Path(scratch).resolve()
        os.environ["GRADIO_TEMP_DIR"] = str(folder)
        site = Site(offers, folder, megapixels, upload_megabytes, shows_data=host in LOOPBACK)
        blocks = build_page(site, names_are_public=auth is None)
        try:
            _, url, _ = blocks.launch(
                server_name=host,
                server_port=port,
                auth=auth,
                auth_message="ponoms translates pictures. Log in to use it.",
                max_file_size=f"{upload_megabytes}mb",
                share=False,
                enable_monitoring=False,
                run_history=False,
                ssr_mode=False,
                mcp_server=False,
                footer_links=["api"],
                # System fonts, since the default ones can come from Google's servers.
                theme=gr.themes.Default(
                    primary_hue="sky", font=["system-ui", "sans-serif"], font_mono=["monospace"]
                ),
                css_paths=Path(__file__).with_name("page.css"),
                quiet=True,
                prevent_thread_lock=True,
            )
        except OSError as error:
            raise PonomsError(
                f"Cannot serve on {host}, port {port or 7860} "
                f"({first_line(error).partition('.')[0]}).",
                Phrase("Change {port} or {host}."),
            ) from error
        log.info("Open %s in a browser. Ctrl-C stops it.", url)
        swept = time.monotonic()
        while not stop.signal_number:
            time.sleep(0.2)
            site.rest_if_idle()
            if time.monotonic() > swept + SWEEP_SECONDS:
                site.memory.sweep()
                swept = time.monotonic()
        site.jobs.stop_all()
        blocks.close(verbose=False)
