"""Videos and animations. The model gives back its input, so each frame shows where it came from."""

from fractions import Fraction

import av
import numpy as np
import pytest
import tifffile
from helpers import copier_file, grey_levels_apart, model_file, photo, random_model
from PIL import Image, ImageFilter, ImageSequence

from ponoms.data.domain import Domain
from ponoms.inference.network import Network

FRAMES = [
    np.asarray(Image.fromarray(photo(n, 48, 64)).filter(ImageFilter.BoxBlur(2))) for n in range(8)
]
UNEVEN = [0, 1, 2, 5, 6, 10, 11, 12]


@pytest.fixture
def translated(tmp_path, cli):
    copier_file(tmp_path / "same.safetensors")

    def run(path, *flags, model=tmp_path / "same.safetensors", status=0):
        run.result = cli("translate", model, path, "--out", tmp_path / "out", *flags)
        assert run.result.status == status, run.result.err
        return next((tmp_path / "out").glob("[!.]*"), None)

    return run


def video(path, codec, sound=None, ticks=range(8), frames=FRAMES, rotation=0, **options):
    with av.open(path, "w", options=options) as file:
        stream = file.add_stream(codec, 10)
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = "yuv444p" if stream.width % 2 else "yuv420p"
        if rotation:
            stream.set_display_rotation(rotation)
        track = sound and file.add_stream(sound, 48000, layout="mono")
        for tick, pixels in zip(ticks, frames, strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = tick, Fraction(1, 10)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
        if track:
            tone = av.AudioFrame.from_ndarray(
                np.sin(np.arange(38400, dtype="f4") / 9)[None], "flt", "mono"
            )
            tone.sample_rate, tone.pts = 48000, 0
            file.mux([*track.encode(tone), *track.encode()])
    return path


def decoded(path):
    with av.open(path) as file:
        frames = [*file.decode(video=0)]
        length = file.duration / av.time_base
    with av.open(path) as file:
        sound = [bytes(p) for p in file.demux(audio=0)] if file.streams.audio else []
    pixels = np.array([frame.to_ndarray(format="rgb24") for frame in frames], int)
    return pixels, [frame.time for frame in frames] + [length], sound, frames[0].rotation


@pytest.mark.parametrize(
    ("name", "codec", "sound", "options"),
    [
        ("a.mp4", "libx264", "aac", {"ticks": UNEVEN}),
        ("a.MOV", "libx264", "aac", {"rotation": -90}),
        ("a.mp4", "libx264", None, {"frames": [x[:47, :63].copy() for x in FRAMES]}),
        ("a.avi", "mpeg4", "pcm_s16le", {}),
        ("a.webm", "libvpx", "libopus", {"ticks": UNEVEN}),
        ("a.mkv", "ffv1", None, {}),
    ],
)
def test_frames_timing_rotation_and_sound_are_kept(
    tmp_path, translated, name, codec, sound, options
):
    source = video(tmp_path / name, codec, sound, **options)
    output = translated(source)
    before, after = decoded(source), decoded(output)
    assert (output.name, after[0].shape, after[2:]) == (name, before[0].shape, before[2:])
    assert after[1] == pytest.approx(before[1], abs=0.01)
    assert np.abs(after[0] - before[0]).mean() < 3.5
    assert np.abs((after[0] - before[0]).mean((0, 1, 2))).max() < 1.5


def test_an_avi_whose_frames_are_stored_out_of_order_plays_evenly(tmp_path, translated):
    pixels, times, *_ = decoded(translated(video(tmp_path / "a.avi", "libx264")))
    assert times == pytest.approx(np.arange(9) / 10)
    assert np.abs(pixels - FRAMES).mean() < 8


def test_the_network_sees_frames_upright_in_batches_and_in_one_style(
    tmp_path, translated, monkeypatch
):
    source = video(tmp_path / "a.mov", "libx264", rotation=90)
    calls, run = [], Network.run
    monkeypatch.setattr(Network, "batch_limit", lambda *_: 3)
    monkeypatch.setattr(Network, "run", lambda s, *given: calls.append(given) or run(s, *given))
    translated(source, "--styles", 1, model=model_file(tmp_path / "m.safetensors", "munit"))
    assert [len(call[0]) for call in calls] == [3, 3, 2]
    assert np.abs(Domain().decode(calls[0][0][0]) - np.rot90(FRAMES[0]).astype(int)).mean() < 8
    assert len({call[1].numpy().tobytes() for call in calls}) == 1


def test_a_clip_becomes_a_stack_where_video_would_lose_the_units(tmp_path, translated):
    model = model_file(tmp_path / "m", spec={"b": Domain(channels=1, dtype="uint16", high=(4095,))})
    with tifffile.TiffFile(translated(video(tmp_path / "a.mp4", "libx264"), model=model)) as file:
        assert (file.series[0].axes, file.series[0].shape) == ("TYX", (8, 48, 64))
        assert file.imagej_metadata["finterval"] == 0.1


@pytest.mark.parametrize("name", ["a.mp4", "a.avi", "a.mkv"])
def test_a_clip_that_was_cut_short_is_refused(tmp_path, translated, name):
    options = {"movflags": "faststart"} if "mp4" in name else {}
    path = video(tmp_path / name, "mpeg4", ticks=range(40), frames=FRAMES * 5, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert translated(path, status=1) is None
    assert "truncated" in translated.result.err


def animation(path):
    with Image.open(path) as image:
        frames = [
            (np.array(x.convert("RGBA")), x.info["duration"]) for x in ImageSequence.Iterator(image)
        ]
        return np.array([x for x, _ in frames]), [x for _, x in frames], image.info.get("loop")


@pytest.mark.parametrize("suffix", [".gif", ".png", ".webp"])
@pytest.mark.parametrize("loop", [0, 3])
def test_animations_keep_frames_durations_loops_and_alpha(tmp_path, translated, suffix, loop):
    alphas = [np.roll(np.arange(64) > 9, 5 * n) * np.full((48, 1), 255, np.uint8) for n in range(4)]
    first, *rest = (Image.fromarray(np.dstack(x)) for x in zip(FRAMES, alphas, strict=False))
    options = {"duration": [50, 200, 30, 700], "loop": loop, "lossless": True}
    options["disposal"] = 2 if suffix == ".gif" else 0
    first.save(tmp_path / f"a{suffix}", save_all=True, append_images=rest, **options)
    before, after = (
        animation(tmp_path / f"a{suffix}"),
        animation(translated(tmp_path / f"a{suffix}")),
    )
    assert after[1:] == before[1:] == (options["duration"], loop)
    np.testing.assert_array_equal(after[0][..., 3], alphas)
    visible = before[0][..., 3] > 0
    assert grey_levels_apart(after[0][visible], before[0][visible]) <= (
        12 if suffix == ".gif" else 0
    )


@pytest.mark.parametrize("suffix", [".gif", ".png", ".webp"])
def test_equal_outputs_stay_separate_frames(tmp_path, translated, suffix):
    first, *rest = map(Image.fromarray, FRAMES[:3])
    first.save(tmp_path / f"a{suffix}", save_all=True, append_images=rest, duration=40)
    model = random_model("light")
    for tensor in model.tensors.values():
        tensor.zero_()
    model.save(tmp_path / "grey")
    assert animation(translated(tmp_path / f"a{suffix}", model=tmp_path / "grey"))[1] == [40] * 3
