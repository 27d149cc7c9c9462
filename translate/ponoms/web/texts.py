"""The page's pieces of HTML. Whatever comes from a file or a user is escaped here."""

from collections.abc import Iterable
from html import escape

from ponoms.evaluation.summary import FLATTERED, label, number, sample_note
from ponoms.settings.metrics import DEFINITION, METRICS, flattered
from ponoms.web.pairs import Pair

HEADER = """
<h1>ponoms</h1>
<p class="quiet">Image-to-image translation, with and without Positional Normalization and
Moment Shortcuts (PONO-MS).</p>
"""


def twin_title(shortcut: str) -> str:
    return "Without PONO-MS" if shortcut == "none" else f"With PONO-{shortcut.upper()}"


def about(pair: Pair) -> str:
    """What the pair is, and its stored scores."""
    steps = f", {pair.spec.step} steps" if pair.spec.step else ""
    description = _quiet(f"{pair.spec}{steps}.")
    stored = [scores for twin in pair.twins if (scores := twin.saved.scores())]
    if len(stored) < len(pair.twins) or len({(s.data, s.resize, s.definition) for s in stored}) > 1:
        return description + _quiet("No stored scores; ponoms compare RUN stores them.")
    names = [name for name in METRICS if all(name in s.scores for s in stored)]
    marks = {name: flattered(name, pair.spec.trained_against) for name in names}
    head = _row(
        "th", ["Stored scores", *(twin_title(twin.shortcut).split()[0] for twin in pair.twins)]
    )
    rows = "".join(
        _row(
            "td",
            [label(name, marks[name], readable=True), *(number(s.scores[name]) for s in stored)],
        )
        for name in names
    )
    notes = sample_note(stored[0].images, stored[0].data, stored[0].resize)
    if stored[0].definition != DEFINITION:
        notes += " They follow an older definition; comparing again renews them."
    notes += (
        f" {stored[0].direction.replace('to', ' → ')}. One seed gives no verdict on the method. "
        + (FLATTERED if any(marks.values()) else "")
    )
    return f'<table class="scores">{head}{rows}</table>{_quiet(notes)}{description}'


def timing(seconds: dict[str, float]) -> str:
    times = (f"{twin_title(shortcut)}: {took * 1000:.0f} ms" for shortcut, took in seconds.items())
    return _quiet(" · ".join(times))


def archive_report(done: int, failures: list[str]) -> str:
    items = "".join(f"<li>{escape(failure)}</li>" for failure in failures)
    return f"<p>{done} translated, {len(failures)} failed.</p><ul>{items}</ul>"


def legend(palette: dict[str, str]) -> str:
    return " ".join(
        f'<span class="label-key"><i style="background:{escape(colour)}"></i>{escape(name)}</span>'
        for name, colour in palette.items()
    )


def _row(tag: str, cells: Iterable[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"


def _quiet(text: str) -> str:
    return f'<p class="quiet">{escape(text)}</p>'
