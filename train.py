"""The same as `ponoms train`; also the script to give to torchrun."""

from ponoms.cli.main import main

if __name__ == "__main__":
    main("train")
