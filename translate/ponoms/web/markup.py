"""The page's templates, which escape whatever comes from a file or a user."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2

from ponoms.web.wording import twin_title


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.html").render(values)


def _file_url(path: Path) -> str:
    return f"gradio_api/file={quote(path.as_posix())}"


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("ponoms.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)
_TEMPLATES.filters |= {"url": _file_url, "twin": twin_title}
