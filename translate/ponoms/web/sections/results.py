"""Everything that the current input gives, in one piece, so that no part of it can be older."""

from pathlib import Path
from typing import Any

from ponoms.basics.errors import PonomsError
from ponoms.media.image import HeldImage
from ponoms.media.registry import split_name
from ponoms.web.archive import translate_files
from ponoms.web.choice import Choice
from ponoms.web.examples import Named
from ponoms.web.markup import render
from ponoms.web.painting import Painting
from ponoms.web.request import DIFFERENCE_GAIN, Request
from ponoms.web.sections.scores import scores
from ponoms.web.site import Site
from ponoms.web.uploads import Upload
from ponoms.web.wording import file_name, for_visitor


def results(site: Site, choice: Choice) -> str:
    with site.request(choice.pair, choice.reverse, choice.training_scale) as request:
        way = request.pair.way(choice.reverse)
        origin = choice.pair, "-to-".join(way)
        shown: dict[str, Any] = {}
        try:
            if choice.source == "files":
                uploads = [*map(site.upload, choice.files)]
                archive = translate_files(request, uploads, file_name(*origin))
                shown["archive"] = archive if uploads else None
                given = _read(request, archive.done, choice)
            elif choice.source == "paint":
                given = _painting(site, choice, request)
            else:
                given = _read(request, [*map(site.upload, choice.image)], choice) or _example(
                    site, choice
                )
            if given is not None:
                shown |= _compared(site, choice, request, given, file_name(given.name, *origin))
        except PonomsError as error:
            shown["problem"] = for_visitor(error)
        return render(
            "results",
            **dict.fromkeys(("archive", "problem", "results", "styles")) | shown,
            choice=choice,
            way=way,
            planes=request.planes,
            plane=request.plane,
            notes=dict.fromkeys(map(for_visitor, request.notes)),
            scores=scores(request.pair, choice.reverse),
        )


def _read(request: Request, uploads: list[Upload], choice: Choice) -> Named | None:
    if not uploads:
        return None
    return Named(split_name(Path(uploads[0].name))[0], request.read(uploads[0], choice.plane))


def _example(site: Site, choice: Choice) -> Named | None:
    return next(iter(site.examples(choice.pair, choice.reverse)[choice.example :]), None)


def _painting(site: Site, choice: Choice, request: Request) -> Named | None:
    pair, painting = request.pair, choice.paintings.get(choice.pair, Painting())
    if choice.reverse or not pair.palette:
        return None
    grounds = dict(enumerate(x.image.raster for x in site.examples(choice.pair, reverse=False)))
    example = None if painting.example is None else grounds.get(painting.example)
    wall = next(iter(pair.palette.values()))
    return Named("painting", HeldImage.of(painting.drawn(pair.spec.size, wall, example)))


def _compared(
    site: Site, choice: Choice, request: Request, given: Named, stem: str
) -> dict[str, Any]:
    image, compared = given.image, request.compare(given.image, stem)
    shown = {"name": given.name, "input": request.shown_input(image), "results": compared}
    if choice.details:
        shown |= {
            "difference": request.difference(compared),
            "gain": DIFFERENCE_GAIN,
            "moments": request.moments(image),
        }
    if request.pair.spec.styled:
        looks = (request.read(site.upload(x), as_style=True) for x in choice.style_image)
        seed = choice.seed % 2**31
        shown["styles"] = request.styles(image, stem, choice.styles, seed, next(looks, None))
    return shown
