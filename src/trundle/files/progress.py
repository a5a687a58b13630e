"""How long jobs report progress without knowing about terminals."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

Item = TypeVar("Item")


class Progress(Protocol):
    def __call__(self, items: Iterable[Item], label: str, total: int | None) -> Iterable[Item]: ...


def quiet(items: Iterable[Item], label: str, total: int | None) -> Iterable[Item]:
    return items
