"""The table of methods. Each name in `MethodName` is a module here, which defines `METHOD`."""

from importlib import import_module
from typing import get_args

from ponoms.methods.base import Method
from ponoms.settings.choices import MethodName

METHODS: dict[str, type[Method]] = {
    name: import_module(f"ponoms.methods.{name}").METHOD for name in get_args(MethodName)
}
