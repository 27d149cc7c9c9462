"""A ModuleDict whose items keep their type."""

from collections.abc import ItemsView, ValuesView
from typing import TYPE_CHECKING, Generic, TypeVar

from torch import nn

Network = TypeVar("Network", bound=nn.Module, covariant=True)


class ByName(nn.ModuleDict, Generic[Network]):
    if TYPE_CHECKING:

        def __getitem__(self, key: str) -> Network: ...
        def items(self) -> ItemsView[str, Network]: ...
        def values(self) -> ValuesView[Network]: ...
