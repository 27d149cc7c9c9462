"""Running file work on threads, a bounded distance ahead of its consumer."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

IO_THREADS = min(8, os.cpu_count() or 1)


def prefetched(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int = IO_THREADS
) -> Generator[Result, None, None]:
    """`map(work, items)` in order. Unlike `Executor.map`, it holds only a few results at a time."""
    if threads == 0:
        yield from map(work, items)
        return
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def ahead(items: Iterator[Item], distance: int) -> Generator[Item, None, None]:
    """The same items, taken on a thread. None of them may be None."""
    with ThreadPoolExecutor(1) as thread:
        pending = deque(thread.submit(next, items, None) for _ in range(distance))
        while (item := pending.popleft().result()) is not None:
            pending.append(thread.submit(next, items, None))
            yield item
