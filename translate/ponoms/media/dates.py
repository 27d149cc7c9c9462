"""The day on which a photo was taken. It is the only camera tag that an output keeps."""

import re
import warnings
from contextlib import suppress

from PIL import ExifTags, Image

FORM = r"\d{4}:\d\d:\d\d \d\d:\d\d:\d\d"


def date_in(exif: bytes | None) -> str | None:
    tags = Image.Exif()
    with suppress(Exception), warnings.catch_warnings(action="ignore"):  # tags can be damaged
        tags.load(exif or b"")
        taken = tags.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
        return (
            found[0] if (found := re.match(FORM, taken or tags[ExifTags.Base.DateTime])) else None
        )
    return None


def exif_with(date: str) -> bytes:
    tags = Image.Exif()
    tags[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: date}
    return tags.tobytes()
