"""What a Dask worker does: whole files, or some parts of a long one."""

import logging
import math
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import filelock
import torch
from distributed import WorkerPlugin, get_worker

from ponoms.basics.allocator import reuse_freed_memory
from ponoms.basics.devices import choose_device
from ponoms.basics.errors import Message
from ponoms.basics.files import writable_cache_folder
from ponoms.inference.journal import Journal, Journals
from ponoms.inference.network import Network
from ponoms.inference.notices import Notices
from ponoms.inference.parts import Part, Parts
from ponoms.inference.pipeline import Pipeline
from ponoms.inference.record import digest_of
from ponoms.inference.runner import Outcome, Runner
from ponoms.inference.tasks import Task
from ponoms.media.image import Image
from ponoms.media.listings import forget_listings
from ponoms.media.registry import format_of, open_image
from ponoms.settings.translation import TranslationSettings
from ponoms.weights.model_file import Model

PIXELS_IN_A_SHARE = 20e6  # about half a minute of one core


class Share(NamedTuple):
    """Parts for one worker to put into their image's journal."""

    task: Task
    journal: Journal
    parts: list[Part]


@dataclass
class Reply:
    outcomes: list[Outcome] = field(default_factory=list)
    shares: list[Share] = field(default_factory=list)  # of the files that are too long for one
    messages: list[tuple[Message, str | None]] = field(default_factory=list)  # with their kinds


class _Relayed(Notices):
    def __init__(self, reply: Reply) -> None:
        super().__init__()
        self.reply = reply

    def tell(self, message: Message, kind: str | None = None) -> None:
        self.reply.messages.append((message, kind))


@dataclass
class Translating(WorkerPlugin):
    """The scheduler hands it to every worker, also to those that come later."""

    model: Model
    settings: TranslationSettings
    journals: Journals
    threads: int  # of torch, for each task
    pixels_in_a_share: float

    def setup(self, worker: Any) -> None:
        logging.getLogger("ponoms").setLevel(logging.ERROR)  # the one bar is the client's
        torch.set_num_threads(self.threads)
        reuse_freed_memory()
        forget_listings()
        self._loading, self._last = threading.Lock(), threading.local()
        self._network: Network | None = None
        self._card: filelock.BaseFileLock | None = None

    def teardown(self, worker: Any) -> None:
        if self._card:
            self._card.release()

    def files(self, tasks: list[Task], may_share: bool) -> Reply:
        reply, whole = Reply(), []
        pipeline = self._pipeline(reply)
        for task in tasks:
            shares = self._shares(task, pipeline) if may_share else []
            reply.shares += shares
            whole += [] if shares else [task]
        reply.outcomes = [job.outcome() for job in Runner(pipeline, self.journals).run(whole)]
        return reply

    def share(self, share: Share) -> Reply:
        """A fault is left to whoever puts the image together, who meets it again and names it."""
        reply = Reply()
        pipeline = self._pipeline(reply)
        with suppress(Exception):
            if getattr(self._last, "journal", None) != share.journal:  # a volume is slow to open
                self._last.parts, self._last.journal = _parts(share.task, pipeline), share.journal
            parts = Parts(pipeline, self._last.parts.image, self._last.parts.plan)
            for part in (x for x in share.parts if not share.journal.has(x)):
                for _ in share.journal.keeping(part, parts.translated(part)):
                    pass
        return reply

    def _shares(self, task: Task, pipeline: Pipeline) -> list[Share]:
        with suppress(Exception):  # translating it names the cause
            if not format_of(task.input).holds_stacks:
                return []
            with _opened(task, pipeline) as image:
                pixels = image.header.planes * math.prod(image.header.size)
                if pixels <= self.pixels_in_a_share:
                    return []
                parts = Parts(pipeline, image, pipeline.plan(image, task.format))
            journal = self.journals.of(task, digest_of(task.files()), parts.plan)
            if journal and len(parts.all) > 1:
                count = max(int(self.pixels_in_a_share / parts.all[0].pixels + 0.5), 1)
                starts = range(0, len(parts.all), count)
                return [Share(task, journal, parts.all[n : n + count]) for n in starts]
        return []

    def _pipeline(self, reply: Reply) -> Pipeline:
        with self._loading:
            if self._network is None:
                device = choose_device(self.settings.device, self._free_card())
                self._network = Network(self.model, self.settings.reverse, device)
        return Pipeline(self._network, self.settings, _Relayed(reply))

    def _free_card(self) -> int | None:
        """Of several, one that no other worker on this machine has, as far as they go round."""
        if (count := torch.cuda.device_count()) < 2 or ":" in self.settings.device:
            return None
        folder = writable_cache_folder("cards")
        for turn in range(2**16):
            lock = filelock.FileLock(folder / f"{socket.gethostname()}-{turn}", thread_local=False)
            with suppress(filelock.Timeout):
                lock.acquire(blocking=False)
                self._card = lock
                return turn % count
        return None


def translate_files(plugin: str, tasks: list[Task], may_share: bool) -> Reply:
    return _plugin(plugin).files(tasks, may_share)


def translate_share(plugin: str, share: Share) -> Reply:
    return _plugin(plugin).share(share)


def _plugin(name: str) -> Translating:
    plugin = get_worker().plugins[name]
    assert isinstance(plugin, Translating)
    return plugin


def _opened(task: Task, pipeline: Pipeline) -> Image:
    options = replace(pipeline.read_options(), image=task.image)
    return pipeline.on_output_grid(open_image(task.input, options))


def _parts(task: Task, pipeline: Pipeline) -> Parts:
    image = _opened(task, pipeline)
    return Parts(pipeline, image, pipeline.plan(image, task.format))
