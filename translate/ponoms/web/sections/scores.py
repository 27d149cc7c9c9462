"""Tables of scores: a pair's stored ones, beside those of doing nothing, and one image's."""

from collections.abc import Mapping, Sequence

from markupsafe import Markup

from ponoms.evaluation.summary import FLATTERED, number, sample_note
from ponoms.settings.metrics import DEFINITION, METRICS, flattered
from ponoms.web.markup import render
from ponoms.web.pairs import Pair
from ponoms.web.request import Comparison
from ponoms.web.wording import score_name


def scores(pair: Pair, reverse: bool) -> Markup:
    stored = [found for twin in pair.twins if (found := twin.saved and twin.saved.scores(reverse))]
    alike = len({(s.data, s.resize, s.definition) for s in stored}) == 1
    names = [name for name in METRICS if all(name in s.scores for s in stored)]
    if len(stored) < len(pair.twins) or not alike:
        names = []
    elif any(METRICS[name].kind == "kernel" for name in names):  # which, unlike these, is unbiased
        names = [name for name in names if METRICS[name].kind != "frechet"]
    marks = {name: flattered(name, pair.spec.trained_against) for name in names}
    has_baseline = any(f"{name}_input" in stored[0].scores for name in names)
    figures = {
        name: [s.scores.get(name) for s in stored]
        + [s.scores.get(f"{name}_input") for s in stored[:has_baseline]]
        for name in names
    }
    notes = []
    if names:
        notes = [sample_note(stored[0].images, stored[0].data, stored[0].resize)]
        notes += ["They follow an older definition."] * (stored[0].definition != DEFINITION)
        notes += ["One seed gives no verdict on PONO-MS."] * (len(stored) > 1)
        notes += [FLATTERED] * any(marks.values())
    notes = notes or ["No scores are stored for these weights in this direction."]
    columns = [twin.model.spec.architecture.shortcut for twin in pair.twins]
    return _table("scores", "Stored scores", columns, figures, marks, notes)


def held_out_scores(comparison: Comparison) -> Markup:
    results = comparison.results
    of_each = [*(x.scores for x in results), comparison.input_scores]
    figures = {name: [x.get(name) for x in of_each] for name in results[0].scores}
    columns = [result.shortcut for result in results]
    return _table("image-scores", "This image, against its target", columns, figures, {}, [])


def _table(
    id: str,
    title: str,
    shortcuts: Sequence[str],
    figures: Mapping[str, Sequence[float | None]],
    marks: dict[str, bool],
    notes: list[str],
) -> Markup:
    """A figure beyond the twins' is that of the untranslated input."""
    rows = [
        (score_name(name) + " *" * marks.get(name, False), METRICS[name], [*map(number, row)])
        for name, row in figures.items()
    ]
    return Markup(render("scores", id=id, title=title, shortcuts=shortcuts, rows=rows, notes=notes))
