import os
import secrets
from typing import Annotated

from cyclopts import Parameter, validators

from ponoms.basics.allocator import share_one_arena
from ponoms.basics.errors import PonomsError
from ponoms.settings.choices import LOOPBACK

MADE_UP_USER = "ponoms"


def demo(
    *runs: str,
    names: tuple[str, str] | None = None,
    host: str = "127.0.0.1",
    port: Annotated[int | None, Parameter(validator=validators.Number(gt=0, lt=2**16))] = None,
    auth: Annotated[str | None, Parameter(env_var="PONOMS_AUTH")] = None,
    no_auth: Annotated[bool, Parameter(negative=())] = False,
    max_megapixels: float | None = None,
    max_upload_mb: int = 50,
    device: str = "auto",
) -> None:
    """Serve a page that shows results with and without PONO-MS side by side.

    Parameters
    ----------
    runs
        Runs (also while they train), models, or folders of runs. The shipped pairs follow them.
    names
        What to call sides A and B of these runs, as in --names horse zebra.
    host
        The address to listen on.
    port
        Default: the first free one from 7860.
    auth
        USER:PASSWORD that visitors must give. Beyond this machine, one is made up by default.
    no_auth
        Let anyone who can reach --host use the page.
    max_megapixels
        Refuse larger images (default: 64, and 16 for work at full size).
    max_upload_mb
        Refuse larger files.
    device
        auto, cpu, mps, cuda or cuda:N.
    """
    login = _login(host, auth, no_auth)
    share_one_arena()
    # oneDNN keeps code and buffers for each size of image that it has seen.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "128")

    from ponoms.basics.devices import choose_device
    from ponoms.web.offers import find_offers
    from ponoms.web.server import serve

    offers = find_offers(list(runs), choose_device(device), names)
    serve(offers, host, port, login, max_megapixels, max_upload_mb)


def _login(host: str, auth: str | None, no_auth: bool) -> tuple[str, str] | None:
    if auth is not None:
        user, _, password = auth.partition(":")
        if no_auth:
            raise PonomsError("--no-auth contradicts --auth or PONOMS_AUTH; give only one.")
        if not (user and password):
            raise PonomsError("--auth takes USER:PASSWORD.")
        return user, password
    if no_auth or host in LOOPBACK:
        return None
    password = secrets.token_urlsafe(12)
    print(f"Log in as {MADE_UP_USER} with the password {password} (--auth sets your own).")
    return MADE_UP_USER, password
