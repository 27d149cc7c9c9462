"""Reading the files of torch before 1.6, such as LPIPS's and many users' checkpoints.

From 2.16 on, torch reads them only if they may run code. They are five pickles, of which the fourth
holds the content, and then the bytes of each storage.
"""

import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any, BinaryIO

import torch
from torch import Tensor

MAGIC = 0x1950A86A20F9469CFC6C
STORAGES = {
    "FloatStorage": torch.float32,
    "DoubleStorage": torch.float64,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ShortStorage": torch.int16,
    "CharStorage": torch.int8,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}


class _OnlyTensors(pickle.Unpickler):
    def __init__(self, file: BinaryIO, storages: dict[str, Tensor], most_bytes: int) -> None:
        super().__init__(file, encoding="latin1")  # many were written by Python 2
        self.storages, self.bytes_left = storages, most_bytes

    def find_class(self, module: str, name: str) -> Any:
        """Fresh functions, since a pickle can set attributes on what it gets."""
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if module in ("torch", "torch.cuda") and name in STORAGES:
            return name
        if module == "torch._utils" and name in ("_rebuild_tensor", "_rebuild_tensor_v2"):
            return lambda storage, start, size, stride, *_: storage.as_strided(size, stride, start)
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda tensor, *_: tensor
        raise pickle.UnpicklingError(f"{module}.{name} is not part of a tensor")

    def persistent_load(self, description: Any) -> Tensor:
        _, kind, key, _, length, view = description
        if key not in self.storages:
            self.bytes_left -= length * STORAGES[kind].itemsize
            if self.bytes_left < 0 or view is not None:
                raise pickle.UnpicklingError("a storage does not fit the file")
            self.storages[key] = torch.zeros(length, dtype=STORAGES[kind])
        return self.storages[key]


def read_old_file(path: Path) -> Any:
    storages: dict[str, Tensor] = {}
    with path.open("rb") as file:

        def load() -> Any:
            return _OnlyTensors(file, storages, path.stat().st_size).load()

        if load() != MAGIC:
            raise pickle.UnpicklingError("it is no file of torch")
        _protocol, _system, content, keys = (load() for _ in range(4))
        if {*keys} != storages.keys():
            raise pickle.UnpicklingError("a storage is missing")
        for storage in map(storages.__getitem__, keys):
            length = int.from_bytes(file.read(8), "little")
            if (length, file.readinto(storage.view(torch.uint8).numpy().data)) != (
                len(storage),
                storage.nbytes,
            ):
                raise pickle.UnpicklingError("it is truncated")
    return content
