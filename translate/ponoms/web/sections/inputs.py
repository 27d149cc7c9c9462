"""What the chosen pair does, and the ways to give it an input."""

from ponoms.basics.charts import data_url
from ponoms.media.formats.still import PNG
from ponoms.web.choice import Choice
from ponoms.web.markup import render
from ponoms.web.painting import BRUSH
from ponoms.web.panes import Levels, view
from ponoms.web.site import Site
from ponoms.web.wording import task

THUMBNAIL = 96


def about_pair(site: Site, choice: Choice) -> str:
    offer = site.offer(choice.pair)
    stamp = offer.stamp()
    pair = offer.pair() if stamp else None
    return render(
        "pair",
        pair=pair,
        task=pair and task(pair, choice.reverse),
        choice=choice,
        stamp=stamp,
        has_run=bool(offer.runs()),
    )


def examples(site: Site, choice: Choice) -> str:
    if not site.offer(choice.pair).stamp():
        return ""
    file = site.offer(choice.pair).examples_folder(choice.reverse) / "credits.txt"
    credits = file.read_text("utf-8-sig", errors="replace") if file.is_file() else ""
    return render(
        "examples", examples=_pictures(site, choice, THUMBNAIL), choice=choice, credits=credits
    )


def painter(site: Site, choice: Choice) -> str:
    offer = site.offer(choice.pair)
    if choice.reverse or not offer.stamp() or not (pair := offer.pair()).palette:
        return ""
    grounds = _pictures(site, choice, pair.spec.size)
    return render("painter", palette=pair.palette, examples=grounds, brush=BRUSH)


def _pictures(site: Site, choice: Choice, side: int) -> list[tuple[str, str]]:
    domain = site.offer(choice.pair).pair().domains(choice.reverse)[0]
    pictures = []
    for example in site.examples(choice.pair, choice.reverse):
        raster = domain.raster_of(example.image)
        small = raster.at_scale(min(*raster.size, side), domain.labels is not None)
        pictures.append(
            (
                example.name,
                data_url(PNG.encode(view(small, domain, Levels.suiting(raster, domain)))),
            )
        )
    return pictures
