"""A data folder's layout, taken for joined images only on good evidence."""

import logging
from collections.abc import Sequence
from pathlib import Path

from ponoms.basics.errors import PonomsError
from ponoms.data.joined import looks_joined, two_sides_command
from ponoms.data.layouts import HELD_OUT_SPLITS, Layout, NamedSides, UnknownLayout, find_layout
from ponoms.data.splits import Split

log = logging.getLogger(__name__)


def checked_layout(
    root: Path,
    sides: NamedSides | None = None,
    joined: bool = False,
    held_out_names: Sequence[str] = HELD_OUT_SPLITS,
) -> Layout:
    """With `joined`, the user vouches for them."""
    try:
        layout = find_layout(root, sides, held_out_names)
    except UnknownLayout as error:
        raise two_sides_command(root) or error from None
    train, held_out = layout.train, layout.held_out
    if joined:
        return layout
    if train is not None and train.joined:
        is_joined = looks_joined(train)
        if (_has_namesakes(train) or not is_joined) and (question := two_sides_command(root)):
            raise question
        if not is_joined:
            raise _not_joined(root, train)
    if held_out is not None and held_out.joined and not looks_joined(held_out):
        if train is None:
            raise _not_joined(root, held_out)
        log.warning("%s", _not_joined(root, held_out))
        return Layout(train, None)
    return layout


def _has_namesakes(split: Split) -> bool:
    """As two sides in two subfolders have."""
    return 2 * len({source.path.stem for source in split.a}) <= len(split.a) + 1 > 2


def _not_joined(root: Path, split: Split) -> PonomsError:
    return PonomsError(
        f"The images in {split.place} of {root} do not look like joined A|B pairs, so they are not "
        "used. If they are, add --joined; for two folders, give --a DIR --b DIR."
    )
