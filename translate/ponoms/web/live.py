"""The components that follow the current choice, and those that change it: scripts/choice.js."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import gradio as gr

from ponoms.basics.errors import PonomsError
from ponoms.web.choice import Choice
from ponoms.web.markup import render
from ponoms.web.site import Site
from ponoms.web.wording import for_visitor

SCRIPTS = Path(__file__).with_name("scripts")

Section = Callable[[Site, Choice], str]


def live(
    site: Site, section: Section, follows: list[str], seconds: int = 0, script: str = ""
) -> None:
    """Drawn again when one of those choices changes, and perhaps every few seconds."""

    def draw(choice: dict[str, Any]) -> str:
        try:
            return section(site, Choice.model_validate(choice))
        except PonomsError as error:
            return render("problem", problem=for_visitor(error))

    facts = {"follows": follows, "seconds": seconds}
    _scripted(site, section.__name__, render("live"), ["live", script], facts, [draw])


def drop_zone(site: Site, key: str, prompt: str, several: bool = False) -> None:
    """Gradio's own refuse a whole batch for one large file, and cannot show a TIFF."""
    html = render("drop", prompt=prompt, several=several)
    _scripted(site, key, html, ["drop"], {"key": key, "megabytes": site.upload_megabytes}, [])


def bind(key: str, control: Any) -> None:
    """Gradio's controls only write to the choice, so none waits for the server."""
    _choose(control.change, [control], f"value => ponoms.choose({{{key}: value ?? 0}})")


def bind_tab(source: str, tab: gr.Tab) -> None:
    _choose(tab.select, [], f"() => ponoms.choose({{source: '{source}'}})")


def _choose(event: Callable[..., Any], inputs: list[Any], script: str) -> None:
    event(None, inputs, js=script, api_visibility="private")


def _scripted(
    site: Site,
    name: str,
    html: str,
    scripts: list[str],
    facts: dict[str, Any],
    functions: list[Any],
) -> None:
    first = Choice(pair=next(iter(site.offers))).model_dump(mode="json")
    sources = ((SCRIPTS / f"{x}.js").read_text("utf-8") for x in ("choice", *scripts) if x)
    gr.HTML(
        html_template=html,
        js_on_load="\n".join(sources),
        server_functions=functions,
        apply_default_css=False,
        elem_id=name.replace("_", "-"),
        facts=facts | {"first": first},
    )
