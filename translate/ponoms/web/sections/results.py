"""Everything that the current input gives, in one piece, so that no part of it can be older."""

from collections.abc import Callable, Hashable
from functools import cache
from typing import Any

from ponoms.basics.errors import PonomsError
from ponoms.media.image import HeldImage
from ponoms.web.archive import translate_files
from ponoms.web.choice import Choice
from ponoms.web.given import Given
from ponoms.web.jobs import VisitorJob
from ponoms.web.markup import render
from ponoms.web.painting import Painting
from ponoms.web.panes import Levels
from ponoms.web.pictures import DIFFERENCE_GAIN, difference, pictures_of, uncertainty_maps
from ponoms.web.request import CENTRAL, Look, Request
from ponoms.web.sections.scores import held_out_scores, scores
from ponoms.web.site import Site
from ponoms.web.uploads import Upload
from ponoms.web.wording import file_name, for_visitor

# What tells an input from others, and the way to get it.
Input = tuple[Hashable, Callable[[], Given]]


def results(site: Site, choice: Choice, job: VisitorJob | None = None) -> str:
    if choice.cancelled:
        return render("cancelled")
    with site.request(choice.pair, choice.reverse, choice.training_scale, job) as request:
        way, look = request.pair.way(choice.reverse), _look(site, choice, request)
        origin = choice.pair, "-to-".join(way)
        shown: dict[str, Any] = {}
        try:
            if choice.source == "files":
                uploads = [*map(site.upload, choice.files)]
                archive = translate_files(request, uploads, file_name(*origin), look)
                shown["archive"] = archive if uploads else None
                input = _upload(request, archive.done, choice)
            elif choice.source == "paint":
                input = _painting(site, choice, request)
            else:
                uploads = [*map(site.upload, choice.image)]
                input = _upload(request, uploads, choice) or _example(site, choice)
            if input is not None:
                shown |= _compared(request, choice, input, origin, look)
        except PonomsError as error:
            shown["problem"] = for_visitor(error)
        return render(
            "results",
            **dict.fromkeys(("archive", "problem", "comparison", "styles")) | shown,
            choice=choice,
            way=way,
            notes=dict.fromkeys(map(for_visitor, request.notes)),
            scores=scores(request.pair, choice.reverse),
            pair=request.pair,
        )


def _look(site: Site, choice: Choice, request: Request) -> Look:
    if not request.pair.spec.styled:
        return CENTRAL
    if choice.style_image:
        return Look(example=site.upload(choice.style_image[0]))
    return Look(choice.styles, choice.seed)


def _upload(request: Request, uploads: list[Upload], choice: Choice) -> Input | None:
    if not uploads:
        return None
    return (uploads[0], choice.plane), lambda: request.read(uploads[0], choice.plane)


def _example(site: Site, choice: Choice) -> Input | None:
    examples = site.examples(choice.pair, choice.reverse)[choice.example :]
    return (choice.example, lambda: examples[0]) if examples else None


def _painting(site: Site, choice: Choice, request: Request) -> Input | None:
    pair, painting = request.pair, choice.paintings.get(choice.pair, Painting())
    if choice.reverse or not pair.palette:
        return None
    grounds = dict(enumerate(x.image.raster for x in site.examples(choice.pair, reverse=False)))
    example = None if painting.example is None else grounds.get(painting.example)
    raster = painting.drawn(pair.spec.size, next(iter(pair.palette.values())), example)
    return painting.model_dump_json(), lambda: Given("painting", HeldImage.of(raster))


def _compared(
    request: Request, choice: Choice, input: Input, origin: tuple[str, str], look: Look
) -> dict[str, Any]:
    given = cache(input[1])

    def once(work: Callable[[], Any], *key: Hashable) -> Any:
        return request.once((input[0], *key), work)

    comparison = once(lambda: request.compare(given(), file_name(given().name, *origin)))
    stem, window = file_name(comparison.name, *origin), (choice.black, choice.white)
    pictures = once(lambda: pictures_of(request, comparison, *window), "pictures", window)
    target = request.network.target
    shown = {
        "comparison": comparison,
        "pictures": pictures,
        "stem": stem,
        "span": pictures.levels and Levels(min(target.low), max(target.high)),
        "uncertainty": once(lambda: uncertainty_maps(request, comparison), "uncertainty"),
        "held_out_scores": held_out_scores(comparison.results),
    }
    if choice.details:
        shown |= {
            "difference": once(
                lambda: difference(request, comparison, pictures.levels), "difference", window
            ),
            "gain": DIFFERENCE_GAIN,
            "moments": once(lambda: request.moments(given().image), "moments"),
        }
    if look != CENTRAL:
        rows = once(lambda: request.styles(given(), stem, look), "styles", look)
        shown["styles"] = once(
            lambda: [
                [(x, request.png(x.pane.view(pictures.levels), x.pane.file.stem)) for x in row]
                for row in rows
            ],
            *("styles", look, window),
        )
    return shown
