"""A first run that needs no download: synthetic data, a small C2F-TCN, scores and a picture."""

import shutil
import sys
from pathlib import Path

from c2f_jax.data.synthetic import write_synthetic
from c2f_jax.experiment.train import train
from c2f_jax.experiment.workdir import results
from c2f_jax.metrics.scores import format_scores

SETTINGS = {"epochs": 100, "model.channels": 16, "optimizer.learning_rate": 5e-3}


def demo(workdir: str | Path) -> None:
    workdir = Path(workdir)
    data, picture = workdir / "synthetic", workdir / "demo.png"
    if not data.exists():
        unfinished = workdir / ".synthetic"
        write_synthetic(unfinished)
        unfinished.rename(data)
    scores = train("best", data, workdir, SETTINGS)

    from c2f_jax.report import terminal_bars, write_overview  # Matplotlib is slow to import.

    run = results(workdir)
    fold, width = run.folds[0], min(shutil.get_terminal_size().columns, 100)
    for video in fold.videos[:3]:
        bars = terminal_bars(video, fold.classes, width, sys.stdout.isatty(), fold.background)
        print(bars, end="\n\n")
    write_overview(run, picture)
    print(f"Scores on held-out synthetic videos:\n{format_scores(scores)}\n")
    print(f"Picture: {picture}\nData:    {data}\nNext:    c2f report --workdir {workdir}")
