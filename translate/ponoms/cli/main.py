"""The `ponoms` command: its table of commands, and how errors reach the user."""

import signal
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version

from cyclopts import App, CycloptsError, Parameter
from pydantic import ValidationError

from ponoms.basics.allocator import reuse_freed_memory
from ponoms.basics.errors import PonomsError, as_flag, worded
from ponoms.basics.interrupts import Stopped
from ponoms.basics.progress import show_messages
from ponoms.cli import (
    check,
    compare,
    dataset,
    demo,
    evaluate,
    export,
    import_,
    models,
    moments,
    report,
    resume,
    study,
    train,
    translate,
)
from ponoms.cli.terminal import guard_output
from ponoms.settings.base import explain

COMMANDS: tuple[Callable[..., None], ...] = (
    train.train,
    resume.resume,
    translate.translate,
    demo.demo,
    models.models,
    evaluate.evaluate,
    compare.compare,
    report.report,
    moments.moments,
    import_.import_,
    export.export,
    dataset.dataset,
    study.study,
    check.check,
)

app = App(
    name="ponoms",
    help="Image-to-image translation with Positional Normalization and Moment Shortcuts.",
    version=lambda: version("pono-ms"),
    default_parameter=Parameter(negative_iterable=(), negative_none=()),
    help_format="plaintext",
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
for order, command in enumerate(COMMANDS):
    app.command(command, sort_key=order)


def run(arguments: Sequence[str]) -> int:
    """Run a command line and return its exit status."""
    show_messages()
    try:
        app(list(arguments), print_error=False, exit_on_error=False)
    except CycloptsError as error:
        cause = error.__cause__ or error.__context__
        message = worded(explain(cause) if isinstance(cause, ValidationError) else error, as_flag)
        return _fail(f"error: {' '.join(message.split())}", 2)
    except PonomsError as error:
        return _fail(f"error: {error.worded(as_flag)}", 1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"error: {place}{error.strerror or error}", 1)
    except Stopped as stop:
        return _fail(str(stop), 128 + stop.signal_number)
    except KeyboardInterrupt:
        return _fail("Interrupted.", 128 + signal.SIGINT)
    return 0


def main(*command: str) -> None:
    guard_output()
    reuse_freed_memory()
    sys.exit(run([*command, *sys.argv[1:]]))


def _fail(message: str, status: int) -> int:
    print(message, file=sys.stderr)
    return status
