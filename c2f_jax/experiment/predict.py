"""Labelling files with a run, and writing the labels out."""

import collections
from collections.abc import Sequence
from pathlib import Path

from c2f_jax.data import export
from c2f_jax.data.text import visible
from c2f_jax.errors import InputError
from c2f_jax.experiment.run import load
from c2f_jax.video import VIDEO_SUFFIXES


def predict(
    workdir: str | Path,
    inputs: Sequence[str | Path],
    out: str | Path,
    format: str = "txt",
    *,
    fold: int | str | None = None,
    fps: float | None = None,
    overwrite: bool = False,
) -> None:
    """Writes `OUT/VIDEO.FORMAT` for each feature or video file, and a summary of them all.

    A folder stands for the files in it. A recognition run writes one table of activities.
    """
    out, paths = Path(out), _find_inputs(inputs)
    run = load(workdir, fold)
    if not run.per_video:
        for path in paths:
            if export.check_output(out, path.stem, format, overwrite).resolve() == path.resolve():
                raise InputError(f"The prediction would replace {path}. Choose another --out.")
    recordings = [run.open(path, fps) for path in paths]
    predictions = zip(paths, run.predict_all(recordings), strict=True)
    if run.per_video:
        rows = [(path.stem, p.names[0], float(p.confidence[0])) for path, p in predictions]
        export.write_activities(out, rows)
        for row in rows:
            print("{}\t{}\t{:.4f}".format(*row))
        return
    for features in recordings:
        export.check_format(format, features.fps)
    counts = []
    for path, prediction in predictions:
        media = path if path.suffix.lower() in VIDEO_SUFFIXES else None
        export.write_prediction(out, path.stem, prediction, format, media, overwrite)
        counts += export.count_actions(path.stem, prediction)
    export.write_summary(out, counts)


def _find_inputs(inputs: Sequence[str | Path]) -> list[Path]:
    paths: dict[Path, Path] = {}
    for path in map(Path, [inputs] if isinstance(inputs, str | Path) else inputs):
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        found = [path]
        if path.is_dir():
            found = [p for p in visible(path) if p.suffix.lower() in (".npy", *VIDEO_SUFFIXES)]
        if not found:
            raise InputError(f"{path} holds no .npy features and no videos.")
        paths |= {file.resolve(): file for file in found}
    for name, count in collections.Counter(path.stem for path in paths.values()).items():
        if count > 1:
            twins = " and ".join(str(path) for path in paths.values() if path.stem == name)
            raise InputError(f"{twins} would get the same output file. Predict them separately.")
    return list(paths.values())
