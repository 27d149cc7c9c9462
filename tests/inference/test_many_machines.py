"""Shards, Dask, the record beside the outputs, and going on after a kill."""

import json
import os
import platform
import subprocess
import sys
from pathlib import Path

import cloudpickle
import nibabel
import numpy as np
import pytest
import tifffile
from distributed import Client, LocalCluster, WorkerPlugin
from helpers import grey_levels_apart, model_file, photo, refused, save, single_threaded

import ponoms
from ponoms.data.domain import Domain
from ponoms.inference import worker
from ponoms.inference.journal import Journal
from ponoms.inference.plan import Output
from ponoms.inference.tasks import Task, shard_of
from ponoms.media.image import Region
from ponoms.media.registry import open_image

SLIDE = 200, 340
SMALL_SLIDES = "import ponoms.media.image as image; image.MOST_MEGAPIXELS_HELD = 0.05"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.safetensors"
    return model_file(path, "light", spec={"crop": "native", "a": Domain(), "b": Domain()})


@pytest.fixture(autouse=True)
def _small_slides(monkeypatch):
    monkeypatch.setattr("ponoms.media.image.MOST_MEGAPIXELS_HELD", 0.05)


def add_long_images(folder):
    folder.mkdir(exist_ok=True)
    with tifffile.TiffWriter(folder / "slide.tif", ome=True) as file:
        file.write(photo(0, *SLIDE), tile=(32, 32), subifds=1)
        file.write(photo(0, *SLIDE)[::2, ::2], tile=(32, 32), subfiletype=1)
    stack = np.stack([photo(number, 96, 96) for number in range(6)])
    tifffile.imwrite(folder / "stack.tif", stack, imagej=True, metadata={"axes": "ZYXS"})
    nibabel.save(nibabel.Nifti1Image(stack[..., 0].T, np.eye(4)), folder / "volume.nii.gz")


def pixels(path):
    with open_image(path) as image:
        return np.stack([image.read(Region(n)).pixels for n in range(image.header.planes)])


def assert_same_outputs(first, second):
    names = sorted(x.name for x in first.iterdir())
    assert names == sorted(x.name for x in second.iterdir())  # so no partial file is left
    for name in set(names) - {".ponoms"}:
        assert grey_levels_apart(pixels(first / name), pixels(second / name)) <= 1
    assert all(x.name.startswith("record-") for x in (second / ".ponoms").iterdir())


def record(out):
    return [json.loads(x) for file in out.glob(".ponoms/record-*") for x in file.open()]


def test_shards_are_disjoint_balanced_and_fixed_whatever_is_done(model, tmp_path):
    for number in range(9):
        save(tmp_path / f"in/{number}.png", photo(number, 20 + 15 * number, 60))
    done = [
        ponoms.translate(model, tmp_path / "in", out=tmp_path / "out", shard=f"{n}/3").translated
        for n in (2, 1, 3)
    ]
    assert sorted(x for shard in done for x in shard) == sorted((tmp_path / "in").iterdir())
    sizes = [sum(x.stat().st_size for x in shard) for shard in done]
    assert max(sizes) < 1.3 * min(sizes)
    again = ponoms.translate(model, tmp_path / "in", out=tmp_path / "out", shard="1/3")
    assert (again.skipped, again.translated) == (done[1], [])
    assert shard_of([Task(Path("a"), {Output(): Path("b")})], 2, 2) == []


@pytest.mark.parametrize("shard", ["0/3", "4/3", "2", "a/b"])
def test_a_shard_counts_from_one(shard, model, tmp_path):
    with refused("takes I/N, with I from 1"):
        ponoms.translate(model, tmp_path, out=tmp_path / "out", shard=shard)


def test_the_record_lies_with_the_outputs_and_names_their_maker(model, tmp_path, monkeypatch):
    source = save(tmp_path / "in/a.png", photo())
    ponoms.translate(model, source, out=tmp_path / "out", resize=32)
    (entry,) = record(tmp_path / "out")
    assert (entry["output"], entry["input"], entry["options"]) == ("a.png", "a.png", {"resize": 32})
    assert (entry["model"].endswith("/m.safetensors"), entry["format_version"]) == (True, 1)
    assert str(tmp_path.parents[1]) not in json.dumps(entry)
    monkeypatch.setenv("PONOMS_CACHE", str(tmp_path / "another machine"))
    with refused("1 stale"):
        ponoms.translate(model, source, out=(tmp_path / "out").rename(tmp_path / "moved"))


KILLED = f"""
{SMALL_SLIDES}
import os, sys, ponoms
from ponoms.inference.journal import Journal
keeping, count = Journal.keeping, iter(range(4))
Journal.keeping = lambda *x: os._exit(9) if next(count, None) is None else keeping(*x)
ponoms.translate(sys.argv[1], sys.argv[2], out=sys.argv[3], **eval(sys.argv[4]))
"""


@pytest.mark.parametrize(
    ("name", "flags", "parts"),
    [("slide.tif", {"tile": 32}, 8), ("volume.nii.gz", {}, 6)],
)
def test_a_killed_image_goes_on_from_where_it_was(name, flags, parts, model, tmp_path, monkeypatch):
    add_long_images(tmp_path / "in")
    source, out = tmp_path / "in" / name, tmp_path / "out"
    command = [sys.executable, "-c", KILLED, model, source, out, repr(flags)]
    assert subprocess.run(command, env=single_threaded()).returncode == 9
    assert not (out / name).exists()
    ponoms.translate(model, source, out=tmp_path / "whole", **flags)
    made, keeping = [], Journal.keeping
    monkeypatch.setattr(Journal, "keeping", lambda *x: made.append(x[1]) or keeping(*x))
    ponoms.translate(model, source, out=out, **flags)
    assert len(made) == parts - 4
    assert_same_outputs(tmp_path / "whole", out)


@pytest.mark.parametrize("flags", [{"format": "zarr"}, {"resize": 120}, {"resize": 300}])
def test_parts_give_the_whole_image_result_and_no_other_models(flags, model, tmp_path, monkeypatch):
    add_long_images(tmp_path / "in")
    source, out, keeping = tmp_path / "in/slide.tif", tmp_path / "out", Journal.keeping
    other = model_file(tmp_path / "other", "light", seed=1, spec={"crop": "native"})

    def interrupted(journal, part, tiles):
        if part.window[0].start:
            raise KeyboardInterrupt
        return keeping(journal, part, tiles)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Journal, "keeping", interrupted)
        ponoms.translate(other, source, out=out, tile=32, **flags)
    assert [*out.glob(".ponoms/parts-*/*")]
    (output,) = ponoms.translate(model, source, out=out, tile=32, **flags).outputs
    whole = ponoms.load(model).translate(photo(0, *SLIDE), resize=flags.get("resize"))
    assert grey_levels_apart(pixels(output)[0], whole) <= 1
    assert not [*out.glob(".ponoms/parts-*")]


class Mortal(WorkerPlugin):
    """The first worker to begin its third part dies in the middle of it."""

    def __init__(self, mark):
        self.mark = mark

    def setup(self, worker):
        exec(SMALL_SLIDES)
        keeping, begun = Journal.keeping, []

        def dying(journal, part, tiles):
            begun.append(part)
            for tile in keeping(journal, part, tiles):
                if len(begun) == 3 and not self.mark.exists():
                    self.mark.touch()
                    os._exit(9)
                yield tile

        Journal.keeping = dying


def test_a_cluster_gives_the_same_results_though_a_worker_dies(model, tmp_path, cli, monkeypatch):
    add_long_images(tmp_path / "in")
    for number in range(3):
        save(tmp_path / f"in/{number}.png", photo(number))
    (tmp_path / "in/bad.png").write_text("oops")
    monkeypatch.setattr(worker, "PIXELS_IN_A_SHARE", 20_000)
    monkeypatch.chdir(tmp_path)
    command = ["translate", model, "in", "--tile", 32, "--format", "zarr", "--out"]
    alone = cli(*command, "alone")
    private = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None, **private) as local,
        Client(local) as client,
    ):
        cloudpickle.register_pickle_by_value(sys.modules[__name__])
        client.register_plugin(Mortal(tmp_path / "died"))
        shared = cli(*command, "shared", "--cluster", local.scheduler_address)
    assert (tmp_path / "died").exists()
    assert (shared.status, shared.out.replace("shared", "alone")) == (alone.status, alone.out)
    warnings = ([x for x in y.err.splitlines() if x.startswith("warning")] for y in (alone, shared))
    assert next(warnings) == next(warnings) == ["warning: in/bad.png: not an image file"]
    assert_same_outputs(tmp_path / "alone", tmp_path / "shared")
    assert len(record(tmp_path / "shared")) == 6


def test_a_number_starts_local_workers(model, tmp_path):
    source = save(tmp_path / "a.png", photo())
    (output,) = ponoms.translate(model, source, out=tmp_path / "out", cluster=1).outputs
    np.testing.assert_array_equal(pixels(output)[0], ponoms.load(model).translate(photo()))


FAULTS = """
import resource
from ponoms.basics.allocator import reuse_freed_memory
for _ in range(2):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(50):
        bytearray(b"x") * 2**22
    print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
    reuse_freed_memory()
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is tuned")
def test_freed_memory_is_reused_whatever_dask_has_set():
    environment = os.environ | {"MALLOC_TRIM_THRESHOLD_": "65536"}
    printed = subprocess.check_output([sys.executable, "-c", FAULTS], env=environment)
    untuned, tuned = map(int, printed.split())
    assert tuned < untuned / 10


def test_workers_on_one_machine_take_different_cards(monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    settings = ponoms.settings.translation.TranslationSettings()
    plugins = [worker.Translating(None, settings, None, 1, 1) for _ in range(3)]
    assert [plugin._free_card() for plugin in plugins] == [0, 1, 0]
    plugins[1].teardown(None)
    assert plugins[1]._free_card() == 1
