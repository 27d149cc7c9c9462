"""The components that follow the current choice, and those that change it: scripts/choice.js."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import gradio as gr
from pydantic import BaseModel, Field

from ponoms.basics.errors import PonomsError
from ponoms.web.archive import MOST_FILES
from ponoms.web.choice import Choice
from ponoms.web.jobs import Cancelled, VisitorJob
from ponoms.web.markup import render
from ponoms.web.site import Site
from ponoms.web.wording import for_visitor

SCRIPTS = Path(__file__).with_name("scripts")


class Call(BaseModel):
    visitor: str = Field(max_length=64)
    number: int  # grows with each change of choice
    choice: Choice | None = None


def live(
    site: Site,
    section: Callable[[Site, Choice], str],
    follows: list[str],
    seconds: int = 0,
    script: str = "",
) -> None:
    """Drawn again when one of those choices changes, and perhaps every few seconds."""

    def draw(call: dict[str, Any]) -> str:
        return _drawn(lambda choice: section(site, choice), Call.model_validate(call))

    facts = {"follows": follows, "seconds": seconds}
    _scripted(site, section.__name__, render("live"), ["live", script], facts, [draw])


def live_job(
    site: Site, section: Callable[[Site, Choice, VisitorJob], str], scripts: list[str]
) -> None:
    """It follows the whole choice and can take long, so it has progress and can be stopped."""

    def draw(sent: dict[str, Any]) -> str:
        """Without a choice, it only stops the visitor's older job."""
        call = Call.model_validate(sent)
        job = site.jobs.supersede(call.visitor, call.number)
        return _drawn(lambda choice: section(site, choice, job), call)

    def progress(visitor: str) -> dict[str, Any]:
        job = site.jobs.of(visitor)
        return {"share": job.share, "doing": job.doing}

    facts = {"follows": [*Choice.model_fields], "isJob": True}
    _scripted(site, section.__name__, render("job"), ["live", *scripts], facts, [draw, progress])


def controls(site: Site, name: str, scripts: tuple[str, ...] = (), **values: Any) -> None:
    """They only write to the choice, so none waits for the server."""
    facts = {"megabytes": site.upload_megabytes, "mostFiles": MOST_FILES}
    _scripted(site, name, render(name, **values), ["controls", *scripts], facts, [])


def drop_zone(site: Site, key: str, prompt: str, several: bool = False) -> None:
    """Gradio's own refuse a whole batch for one large file, and cannot show a TIFF."""
    html = render("drop", key=key, prompt=prompt, several=several)
    _scripted(site, key, html, ["drop"], {"key": key}, [])


def _drawn(section: Callable[[Choice], str], call: Call) -> str:
    try:
        return section(call.choice) if call.choice else ""
    except PonomsError as error:
        return render("problem", problem=for_visitor(error))
    except Cancelled:
        return render("cancelled")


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
        facts=facts | {"first": first, "pairs": [*site.offers]},
    )
