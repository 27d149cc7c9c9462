from pathlib import Path

from ponoms.data.download import PUBLISHER, fetch_dataset


def dataset(name: str, /, *, out: Path = Path("datasets"), mirror: str = PUBLISHER) -> None:
    """Download a standard pix2pix or CycleGAN data set from its publishers.

    Parameters
    ----------
    name
        Such as facades, maps or horse2zebra; an unknown name lists them all.
    out
        The set goes into OUT/NAME.
    mirror
        A server with the same paths as the publishers'.
    """
    print(f"Unpacked into {fetch_dataset(name, out, mirror)}. Its publishers' terms apply.")
