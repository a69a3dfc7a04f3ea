import re
import warnings
from base64 import b64decode
from dataclasses import replace
from html import unescape
from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from c2f_jax.metrics.results import RunResults
from c2f_jax.report import class_colours, write_report

CLASSES = ("</script><u>cut</u>", r"$\nonsense$", "_切る")
HISTORY = {"1": [{"epoch": 1, "loss": 2.0}, {"epoch": 2, "loss": 1.0, "test/accuracy": 50.0}]}


@pytest.fixture(scope="module")
def report(make_run, tmp_path_factory):
    """A segmentation run with awkward names, beside a recognition run that shares one class."""
    videos = {"good": ([0, 1], [0, 1]), "../<u>bad</u>": ([0, 0, 2, -1], [0, 1, 1, 1])}
    frames = make_run(videos, CLASSES, "_<u>run</u>", ["decoder 1"], timestamps=np.array([1]))
    videos = {"right": ([0], [0]), "mistaken": ([0], [1])}
    activities = make_run(videos, ("tea", CLASSES[0]), per_video=True, frames=100)
    runs = [replace(frames, history=HISTORY), activities]
    folder = tmp_path_factory.mktemp("report")
    with warnings.catch_warnings(action="error", category=UserWarning):
        page = write_report(runs, folder / "report.html").read_text("utf-8")
    return page, folder, class_colours(*frames.folds, *activities.folds)


def images(page, kind):
    return [b64decode(data) for data in re.findall(f'"data:image/{kind};base64,([^"]+)"', page)]


def test_every_figure_is_on_the_page_and_in_two_files(report):
    page, folder, _ = report
    names = ["scores", "lengths", "training", "calibration-by-run", "run1-layers"]
    names += [f"run{n}-{name}" for n in (1, 2) for name in ("classes", "confusion", "calibration")]
    assert sorted(re.findall(r"figures/([\w-]+)\.pdf", page)) == sorted(names)
    names += ["run1-worst-video-1", "run1-worst-video-2"]
    files = {f"{name}.{suffix}" for name in names for suffix in ("pdf", "png")}
    assert {path.name for path in folder.rglob("*")} == files | {"figures", "report.html"}


def test_the_page_needs_no_other_file(report):
    assert set(re.findall(r'(?:src|href)="(data:|#|.)', report[0])) == {"data:", "#"}


def test_names_stay_text(report):
    page, _, _ = report
    assert "<u>" not in page
    assert page.count("</script>") == 1
    figures = map(ElementTree.fromstring, images(page, r"svg\+xml"))
    drawn = {text for figure in figures for text in figure.itertext()}
    assert drawn >= {*CLASSES, "_<u>run</u>"}


def test_the_worst_videos_come_first(report):
    page, _, _ = report
    names = re.findall(r"<article>\s*<h3>(.*)</h3>", page)
    assert list(map(unescape, names)) == ["../<u>bad</u>", "good"]
    assert page.index("<td>mistaken") < page.index("<td>right")


def test_bars_show_each_frame_in_the_colour_of_its_class(report):
    page, _, colours = report
    a, b, c = (colours[name] for name in CLASSES)
    pixels = np.array(Image.open(BytesIO(images(page, "png")[0])))
    rows = [["#" + pixel.tobytes().hex() for pixel in row] for row in pixels]
    assert rows == [[a, a, c, "#ffffff"], [a, b, b, b], [a, b, b, b]]
    assert '<b style="left:37.5%">' in page
    assert 'd="M0 100V20h1V20h1V20h1V20h1V100z"' in page


def test_a_run_without_test_videos_shows_its_training(tmp_path):
    page = write_report([RunResults("run", (), HISTORY)], tmp_path / "new/report.html")
    assert re.findall(r'<h2 id="(\w+)"', page.read_text("utf-8")) == ["training"]
