"""From video files and a table of segments to subtitles, as in docs/walkthrough.md."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import c2f_jax
from c2f_jax import cli
from c2f_jax.experiment.workdir import Workdir
from tests.video.tiny_backbone import encode_video, write_tiny_backbone

COLOURS = {"wash": (30, 30, 200), "cut": (200, 30, 30), "background": (30, 160, 30)}
CAMERA_FPS = 15
SCRIPTS = {
    "monday": [("wash", 2), ("background", 1), ("cut", 3)],
    "tuesday": [("background", 2), ("cut", 2), ("wash", 2)],
    "day 3": [("cut", 1), ("wash", 3), ("background", 2)],
    "day 4": [("wash", 1), ("cut", 2), ("background", 3)],
}


def film(path, script, rng):
    """A synthetic video, in which each action is a noisy colour for so many seconds."""
    colours = [COLOURS[action] for action, seconds in script for _ in range(seconds * CAMERA_FPS)]
    frames = np.array(colours)[:, None, None] + rng.integers(-20, 20, (len(colours), 32, 48, 3))
    encode_video(path, frames.astype(np.uint8), CAMERA_FPS)


def c2f(command, *settings):
    assert cli.main([*command.split(), *settings]) == 0


def cues(path):
    text = Path(path).read_text(encoding="utf-8")
    assert text.startswith("WEBVTT")
    found = re.findall(r"00:00:([\d.]+) --> 00:00:([\d.]+)\n(.+)", text)
    return [label for *_, label in found], np.array([times for *times, _ in found], float)


def test_videos_and_segments_become_subtitles_that_can_be_corrected(
    tmp_path, monkeypatch, tiny, capsys
):
    monkeypatch.chdir(tmp_path)
    rng, rows = np.random.default_rng(0), ["video,start_s,end_s,label"]
    Path("videos").mkdir()
    for name, script in SCRIPTS.items():
        film(f"videos/{name}.mp4", script, rng)
        ends = np.cumsum([seconds for _, seconds in script])
        for (action, seconds), end in zip(script, ends, strict=True):
            rows += [f"{name}.mp4,{end - seconds},{end},{action}"] * (action != "background")
    film("clip.mp4", [("cut", 2), ("background", 1), ("wash", 2), ("cut", 1)], rng)
    write_tiny_backbone("backbone")
    shrunk = tiny | {"epochs": 40, "optimizer.learning_rate": 0.01}
    settings = [f"--config.{key}={value}" for key, value in shrunk.items()]

    c2f("extract --out data/features --backbone backbone videos")
    Path("data/segments.csv").write_text("\n".join(rows))
    c2f("check --data data")
    assert "wash" in capsys.readouterr().out
    c2f("train --config ms_tcn --data data --workdir first", *settings)
    c2f("predict --workdir first --out subtitles --format vtt clip.mp4")
    labels, times = cues("subtitles/clip.vtt")
    assert labels == ["cut", "background", "wash", "cut"]
    assert times == pytest.approx(np.array([[0, 2], [2, 3], [3, 5], [5, 6]]), abs=0.21)

    c2f("predict --workdir first --out drafts --format csv clip.mp4")
    shutil.copytree("drafts", "data/annotations")
    corrected = Path("data/annotations/clip.csv")
    corrected.write_bytes(corrected.read_bytes().replace(b"background", b"unlabelled"))
    c2f("extract --out data/features --backbone backbone clip.mp4")
    onward = "--config.split=all --config.init_from=first"
    c2f(f"train --config ms_tcn --data data --workdir second {onward}", *settings)
    first, second = c2f_jax.results("first").history["1"], c2f_jax.results("second").history["all"]
    assert second[0]["loss"] < first[0]["loss"] / 2
    assert "clip" in Workdir("second").fold("all").read().videos["train"]
