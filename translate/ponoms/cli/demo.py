from typing import Annotated

from cyclopts import Parameter, validators

from ponoms.basics.errors import PonomsError


def demo(
    *runs: str,
    names: tuple[str, str] | None = None,
    host: str = "127.0.0.1",
    port: Annotated[int | None, Parameter(validator=validators.Number(gt=0, lt=2**16))] = None,
    auth: Annotated[str | None, Parameter(env_var="PONOMS_AUTH")] = None,
    max_megapixels: float = 16,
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
        USER:PASSWORD that visitors must give.
    max_megapixels
        Refuse larger images.
    max_upload_mb
        Refuse larger files.
    device
        auto, cpu, mps, cuda or cuda:N.
    """
    user, _, password = (auth or "").partition(":")
    if auth is not None and not (user and password):
        raise PonomsError("--auth takes USER:PASSWORD.")

    from ponoms.basics.devices import choose_device
    from ponoms.web.offers import find_offers
    from ponoms.web.server import serve

    offers = find_offers(list(runs), choose_device(device), names)
    serve(offers, host, port, (user, password) if auth else None, max_megapixels, max_upload_mb)
