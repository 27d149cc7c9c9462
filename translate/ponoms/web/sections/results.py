"""Everything that the current input gives, in one piece, so that no part of it can be older."""

import hashlib
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from ponoms.basics.errors import FileError, PonomsError
from ponoms.inference.notices import OfSize
from ponoms.media.image import HeldImage
from ponoms.web import maps
from ponoms.web.archive import Archive, translate_files
from ponoms.web.choice import Choice
from ponoms.web.given import DamagedPlane, Given
from ponoms.web.jobs import VisitorJob
from ponoms.web.markup import render
from ponoms.web.painting import Painting
from ponoms.web.pictures import pictures_of
from ponoms.web.request import DEFAULT_LOOK, Comparison, Look, Request
from ponoms.web.sections.scores import held_out_scores, scores
from ponoms.web.site import Site
from ponoms.web.uploads import Upload
from ponoms.web.wording import file_name, for_visitor

ABSENT = dict.fromkeys(("archive", "problem", "comparison", "styles", "place", "style_example"))


class Input(NamedTuple):
    key: Hashable  # which tells it from others
    read: Callable[[], Given]
    usual: "Input | None" = None  # its stack's plane that is shown first


def results(site: Site, choice: Choice, job: VisitorJob | None = None) -> str:
    with site.request(choice.pair, choice.reverse, choice.training_scale, job) as request:
        request.strength = choice.strength if request.pair.spec.has_strength else 1
        way = request.pair.way(choice.reverse)
        origin, shown = (choice.pair, "-to-".join(way)), dict[str, Any](ABSENT)
        look = DEFAULT_LOOK
        try:
            look = _look(site, choice, request)
            shown["archive"] = archive = _archive(site, choice, request, origin, look)
            if not choice.cancelled and (input := _input(site, choice, request, archive)):
                shown |= _compared(request, choice, input, origin, look)
        except DamagedPlane as error:
            shown |= {"problem": for_visitor(error), "place": error.place}
        except PonomsError as error:
            shown["problem"] = for_visitor(error)
        if choice.cancelled:
            return render("cancelled", archive=shown["archive"])
        notes = [note for note in request.notes if not isinstance(note, OfSize)]
        return render(
            "results",
            **shown,
            choice=choice,
            way=way,
            notes=dict.fromkeys(map(for_visitor, notes)),
            size_note=_size_note(request),
            scores=scores(request.pair, choice.reverse),
            pair=request.pair,
        )


def _size_note(request: Request) -> str:
    notes = [*dict.fromkeys(for_visitor(x) for x in request.notes if isinstance(x, OfSize))]
    return " ".join([*notes[:1], *["Inputs of other sizes are treated alike."] * (len(notes) > 1)])


def _look(site: Site, choice: Choice, request: Request) -> Look:
    if not request.pair.spec.styled:
        return DEFAULT_LOOK
    if not choice.style_image:
        return Look(choice.styles, choice.seed)
    look = Look(example=site.upload(choice.style_image[0]))
    try:  # before any file, or each would be blamed
        _style_example(request, look)
    except FileError as error:
        raise error.about(f"The style example {error.path}") from error
    return look


def _style_example(request: Request, look: Look) -> Path:
    return request.once(("example", look), partial(request.example_picture, look))


def _archive(
    site: Site, choice: Choice, request: Request, origin: tuple[str, str], look: Look
) -> Archive | None:
    sent = {"files": choice.files, "image": choice.image * choice.whole}.get(choice.source)
    if not sent:
        return None
    stem = file_name(
        *[x.name.rpartition(".")[0] for x in sent if choice.source == "image"], *origin
    )
    return translate_files(request, [*map(site.upload, sent)], stem, look, choice.cancelled)


def _input(site: Site, choice: Choice, request: Request, archive: Archive | None) -> Input | None:
    if choice.source == "paint":
        return _painting(site, choice, request)
    if choice.source == "files":
        done = archive.done if archive else []
        return _upload(request, [x for x in done if x.id == choice.previewed] or done, choice)
    return _upload(request, [*map(site.upload, choice.image)], choice) or _example(site, choice)


def _upload(request: Request, uploads: list[Upload], choice: Choice) -> Input | None:
    def of_plane(plane: int | None, usual: Input | None = None) -> Input:
        return Input((uploads[0], plane), partial(request.read, uploads[0], plane), usual)

    return of_plane(choice.plane, of_plane(None)) if uploads else None


def _example(site: Site, choice: Choice) -> Input | None:
    examples = site.examples(choice.pair, choice.reverse)[choice.example :]
    return Input(choice.example, lambda: examples[0]) if examples else None


def _painting(site: Site, choice: Choice, request: Request) -> Input | None:
    pair, painting = request.pair, choice.paintings.get(choice.pair, Painting())
    if choice.reverse or not pair.palette:
        return None
    grounds = dict(enumerate(x.image.raster for x in site.examples(choice.pair, reverse=False)))
    example = None if painting.example is None else grounds.get(painting.example)
    raster = painting.drawn(pair.spec.size, next(iter(pair.palette.values())), example)
    name = f"painting-{hashlib.sha256(raster.pixels.tobytes()).hexdigest()[:5]}"
    return Input(painting.model_dump_json(), lambda: Given(name, HeldImage.of(raster)))


def _comparison(request: Request, input: Input, origin: tuple[str, str]) -> Comparison:
    def compare() -> Comparison:
        given = input.read()
        return request.compare(given, file_name(given.title, *origin))

    return request.once(input.key, compare)


def _compared(
    request: Request, choice: Choice, input: Input, origin: tuple[str, str], look: Look
) -> dict[str, Any]:
    input = input._replace(read=cache(input.read))

    def once(work: Callable[..., Any], *more: Any, key: Hashable = None) -> Any:
        return request.once((input.key, work, key), partial(work, request, comparison, *more))

    comparison = usual = _comparison(request, input, origin)
    with suppress(DamagedPlane):
        usual = _comparison(request, input.usual or input, origin)
    stem, window = file_name(comparison.title, *origin), (choice.black, choice.white)
    pictures = once(pictures_of, usual, *window, key=window)
    shown = {
        "comparison": comparison,
        "place": comparison.place,
        "pictures": pictures,
        "stem": stem,
        "uncertainty": once(maps.uncertainty_maps, usual),
        "removed": once(maps.removed, usual),
        "held_out_scores": held_out_scores(comparison),
    }
    if choice.line:
        is_shared = pictures.input_levels == pictures.levels
        shown["profile"] = once(maps.profile, choice.line, is_shared, key=choice.line)
    if choice.details:
        shown["difference"] = once(maps.difference)
        shown["moments"] = request.once(
            (input.key, "moments"), lambda: request.moments(input.read().image)
        )
    if look.example:
        shown["style_example"] = _style_example(request, look)
    if look != DEFAULT_LOOK:
        rows = request.once((input.key, look), lambda: request.styles(input.read(), stem, look))
        shown["styles"] = request.once(
            (input.key, look, window),
            lambda: [
                [(x, request.png(x.pane.view(pictures.levels), x.pane.file.stem)) for x in row]
                for row in rows
            ],
        )
    return shown
