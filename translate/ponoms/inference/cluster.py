"""Carrying out tasks on Dask's workers, which see the inputs and outputs under the same paths."""

import logging
import uuid
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from distributed import Client, KilledWorker, LocalCluster, as_completed

from ponoms.basics.errors import FileError, Phrase, PonomsError, first_line
from ponoms.inference import worker
from ponoms.inference.journal import Journals
from ponoms.inference.pipeline import Pipeline
from ponoms.inference.runner import Outcome
from ponoms.inference.tasks import Task, bytes_of
from ponoms.weights.model_file import Model

log = logging.getLogger(__name__)

MOST_FILES, MOST_BYTES = 32, 4e6  # in one of Dask's tasks, each of which costs milliseconds
FEWEST_BUNDLES = 64
CONNECT_SECONDS = 30


def run_on_cluster(
    tasks: list[Task],
    pipeline: Pipeline,
    model: Model,
    journals: Journals,
    show: Callable[[str], object],
) -> Generator[Outcome]:
    """Yields each when it is written or has failed. `show` gets the count of blocks."""
    settings, name = pipeline.settings, f"ponoms-{uuid.uuid4().hex}"
    paths = {key: x.absolute() for key, x in settings if isinstance(x, Path)}
    with _client(str(settings.cluster)) as (client, threads):
        plugin = worker.Translating(
            model,
            settings.model_copy(update=paths),
            replace(journals, out=journals.out.absolute()),
            threads,
            worker.PIXELS_IN_A_SHARE,
        )
        try:
            client.register_plugin(plugin, name)
            yield from _Dispatch(client, name, tasks, pipeline, show).outcomes()
        except PonomsError:
            raise
        except Exception as error:  # whatever a scheduler or a worker raised
            raise PonomsError(
                f"The cluster failed ({first_line(error)}).",
                "Its scheduler and workers need this version of ponoms. What is done is kept.",
            ) from error
        finally:
            with suppress(OSError, ValueError):  # the scheduler may be gone
                client.unregister_worker_plugin(name)


class _Dispatch:
    """A long image comes back as shares, and after them is sent again to be put together."""

    def __init__(
        self,
        client: Any,
        plugin: str,
        tasks: list[Task],
        pipeline: Pipeline,
        show: Callable[[str], object],
    ) -> None:
        self.client, self.plugin, self.notices, self.show = client, plugin, pipeline.notices, show
        self.tasks = {_key(task): task for task in tasks}  # with the paths as the user gave them
        self.order = {key: number for number, key in enumerate(self.tasks)}
        self.paths = {task.input.absolute(): task.input for task in tasks}
        self.pending = as_completed(loop=client.loop)
        self.sent: dict[Any, list[Task] | worker.Share] = {}
        self.shares_left, self.shares_in_all = Counter[object](), 0
        self.told: set[str] = set()

    def outcomes(self) -> Iterator[Outcome]:
        for bundle in _bundles([*map(_absolute, self.tasks.values())]):
            self._send_files(bundle, may_share=True)
        for future in self.pending:
            work = self.sent.pop(future)
            try:
                reply = future.result()
            except KilledWorker:
                reply = self._after_deaths(work)
            self._pass_on(reply)
            for share in reply.shares:
                self._send_share(share)
            if isinstance(work, worker.Share):
                self._share_is_done(work)
            yield from map(self._as_given, reply.outcomes)

    def _as_given(self, outcome: Outcome) -> Outcome:
        """Put back the paths that the user gave."""
        task, error = self.tasks[_key(outcome.task)], outcome.error
        folder = outcome.task.input.parent
        if isinstance(error, FileError) and Path(str(error.path)).is_relative_to(folder):
            error = error.about(task.input.parent / Path(str(error.path)).relative_to(folder))
        by_others = (x for x in task.outputs.values() if x.absolute() in outcome.by_others)
        return Outcome(task, outcome.digest, error, tuple(by_others))

    def _send_files(self, tasks: list[Task], may_share: bool) -> None:
        self._send(tasks, tasks[0], worker.translate_files, tasks, may_share)

    def _send_share(self, share: worker.Share) -> None:
        self.shares_left[_key(share.task)] += 1
        self.shares_in_all += 1
        self._send(share, share.task, worker.translate_share, share)

    def _send(self, work: Any, first: Task, function: Callable[..., Any], *arguments: Any) -> None:
        """Earlier files come first, so that few journals lie on the disk at once."""
        call = partial(function, self.plugin, *arguments)  # or Dask would look into each argument
        key, priority = f"{function.__name__}-{uuid.uuid4().hex}", -self.order[_key(first)]
        future = self.client.submit(call, key=key, priority=priority)
        self.sent[future] = work
        self.pending.add(future)

    def _share_is_done(self, share: worker.Share) -> None:
        self.shares_left[_key(share.task)] -= 1
        self.show(f"{self.shares_in_all - self.shares_left.total()}/{self.shares_in_all} blocks")
        if not self.shares_left[_key(share.task)]:
            self._send_files([share.task], may_share=False)

    def _after_deaths(self, work: list[Task] | worker.Share) -> worker.Reply:
        """Dask has given it to several workers, and each has died."""
        if isinstance(work, worker.Share):
            return worker.Reply()
        if len(work) == 1:
            error = FileError(
                work[0].input, "every worker that took it died, perhaps for want of memory"
            )
            return worker.Reply([Outcome(work[0], "", error)])
        for task in work:
            self._send_files([task], may_share=True)
        return worker.Reply()

    def _pass_on(self, reply: worker.Reply) -> None:
        for message, kind in reply.messages:
            if isinstance(message, FileError) and isinstance(message.path, Path):
                message = message.about(self.paths.get(message.path, message.path))
            if str(message) not in self.told:  # each worker on an image says the same of it
                self.told.add(str(message))
                self.notices.tell(message, kind)


@contextmanager
def _client(cluster: str) -> Iterator[tuple[Any, int]]:
    """And the threads that torch may use for a task. Another's workers run a task on each core."""
    if cluster.isdecimal():
        # With keys made up for this run, since a scheduler runs whatever reaches its port.
        with (
            LocalCluster(
                n_workers=int(cluster),
                threads_per_worker=1,
                memory_limit=0,
                host="127.0.0.1",
                security=True,
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.CRITICAL,
            ) as local,
            Client(local, set_as_default=False) as client,
        ):
            yield client, max(torch.get_num_threads() // int(cluster), 1)
        return
    try:
        client = Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise PonomsError(
            Phrase("{cluster} reaches no scheduler ({}).", first_line(error), cluster=cluster),
            "Give its address, as in tcp://host:8786, or a number of local workers.",
        ) from error
    with client:
        if not client.nthreads():
            log.info("Waiting for the scheduler's first worker.")
        yield client, 1


def _bundles(tasks: list[Task]) -> Iterator[list[Task]]:
    most, bundle, size = min(len(tasks) // FEWEST_BUNDLES + 1, MOST_FILES), list[Task](), 0
    for task in tasks:
        own = bytes_of(task)
        if bundle and (len(bundle) == most or size + own > MOST_BYTES):
            yield bundle
            bundle, size = [], 0
        bundle.append(task)
        size += own
    yield bundle


def _absolute(task: Task) -> Task:
    outputs = {key: path.absolute() for key, path in task.outputs.items()}
    return replace(task, input=task.input.absolute(), outputs=outputs)


def _key(task: Task) -> object:
    return task.input.absolute(), task.image
