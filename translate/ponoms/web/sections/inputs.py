"""What the chosen pair does, and the ways to give it an input."""

from ponoms.basics.charts import data_url
from ponoms.media.formats.still import PNG
from ponoms.web.choice import Choice
from ponoms.web.markup import render
from ponoms.web.painting import BRUSH
from ponoms.web.request import view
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
    return render("examples", examples=_pictures(site, choice, THUMBNAIL), choice=choice)


def painter(site: Site, choice: Choice) -> str:
    offer = site.offer(choice.pair)
    if choice.reverse or not offer.stamp() or not (pair := offer.pair()).palette:
        return ""
    grounds = _pictures(site, choice, pair.spec.size)
    return render("painter", palette=pair.palette, examples=grounds, brush=BRUSH)


def _pictures(site: Site, choice: Choice, side: int) -> list[tuple[str, str]]:
    domain = site.offer(choice.pair).pair().domains(choice.reverse)[0]
    return [
        (name, data_url(PNG.encode(view(domain.raster_of(image), domain, side))))
        for name, image in site.examples(choice.pair, choice.reverse)
    ]
