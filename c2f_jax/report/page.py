"""The report: one HTML page that needs no other file, and its figures as files for a paper."""

import warnings
from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from c2f_jax.metrics.breakdowns import scores_by_class
from c2f_jax.metrics.results import FINAL, RunResults
from c2f_jax.metrics.scores import TITLES, summarise
from c2f_jax.report.bars import plot_video
from c2f_jax.report.canvas import publish, scored_folds
from c2f_jax.report.cards import Card, make_card
from c2f_jax.report.classes import CLASS_SCORES, plot_classes, plot_confusion
from c2f_jax.report.colours import Colours, class_colours
from c2f_jax.report.curves import calibrated_views, history_keys, plot_calibration, plot_history
from c2f_jax.report.scores import plot_lengths, plot_scores, plot_views
from c2f_jax.report.strips import ScoredVideo, worst_first

WORST_SAVED = 3


@dataclass(frozen=True)
class _Scored:
    """A run that has scores."""

    run: RunResults
    prefix: str
    """Starts the names of its files, which never hold a user's text."""
    videos: Sequence[ScoredVideo]

    @property
    def per_video(self) -> bool:
        return self.videos[0].fold.per_video


@dataclass(frozen=True)
class _Picture:
    svg: bytes
    inches: float


def write_report(runs: Sequence[RunResults], path: Path | str) -> Path:
    """Writes the page for one run or several, and a PDF and a PNG of each figure in `figures/`."""
    path = Path(path)
    folder = path.parent / "figures"
    folder.mkdir(parents=True, exist_ok=True)
    if len({run.name for run in runs}) < len(runs):
        runs = [replace(run, name=f"{run.name} ({n})") for n, run in enumerate(runs, 1)]
    colours = class_colours(*(fold for run in runs for fold in run.folds))
    scored = [
        _Scored(run, f"run{number}-" if len(runs) > 1 else "", videos)
        for number, run in enumerate(runs, 1)
        if (videos := worst_first(run.folds))
    ]
    with warnings.catch_warnings():
        # On the page the browser draws the text, with fonts that Matplotlib may lack.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        pictures = {
            name: _Picture(publish(figure, folder / name), figure.get_figwidth())
            for name, figure in _figures(runs, scored, colours)
        }
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda data: b64encode(data).decode()
    page = environment.get_template("page.html.jinja").render(
        runs=runs,
        scored=scored,
        layered=[entry for entry in scored if f"{entry.prefix}layers" in pictures],
        calibrated=[entry for entry in scored if f"{entry.prefix}calibration" in pictures],
        summaries={entry.prefix: summarise(entry.run.folds) for entry in scored},
        by_class={entry.prefix: scores_by_class(scored_folds(entry.run)) for entry in scored},
        pictures=pictures,
        videos=_cards_by_video(scored, colours),
        colours=colours,
        titles=TITLES,
        class_scores=CLASS_SCORES,
        final=FINAL,
    )
    path.write_text(page, encoding="utf-8", errors="replace")
    return path


def _figures(
    runs: Sequence[RunResults], scored: Sequence[_Scored], colours: Colours
) -> Iterator[tuple[str, Figure]]:
    """Every figure that the runs have the data for, by the name of its file."""
    if history_keys(*runs):
        yield "training", plot_history(*runs)
    if scored:
        yield "scores", plot_scores(*(entry.run for entry in scored))
        yield "lengths", plot_lengths(*(entry.run for entry in scored))
    calibrated = [entry.run for entry in scored if FINAL in calibrated_views(entry.run)]
    if len(calibrated) > 1:
        yield "calibration-by-run", plot_calibration(*calibrated)
    for entry in scored:
        yield f"{entry.prefix}classes", plot_classes(entry.run, colours)
        yield f"{entry.prefix}confusion", plot_confusion(entry.run, colours)
        if len(entry.videos[0].video.views) > 1:
            yield f"{entry.prefix}layers", plot_views(entry.run)
        if calibrated_views(entry.run):
            yield f"{entry.prefix}calibration", plot_calibration(entry.run)
        for rank, worst in enumerate([] if entry.per_video else entry.videos[:WORST_SAVED], 1):
            yield f"{entry.prefix}worst-video-{rank}", plot_video(worst.video, worst.fold, colours)


def _cards_by_video(scored: Sequence[_Scored], colours: Colours) -> list[list[Card]]:
    """Each video's cards, one for each run that tested it; the lowest mean accuracy first."""
    by_name: dict[str, list[Card]] = {}
    for entry in scored:
        for video in () if entry.per_video else entry.videos:
            card = make_card(entry.run.name, video, colours)
            by_name.setdefault(video.video.name, []).append(card)
    return sorted(
        by_name.values(),
        key=lambda cards: sum(card.scored.scores["accuracy"] for card in cards) / len(cards),
    )
