"""Training a run: check everything, then train and score each fold."""

import contextlib
import dataclasses
import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from c2f_jax import hardware
from c2f_jax.data import defaults
from c2f_jax.data.folder import read_dataset
from c2f_jax.data.problems import some
from c2f_jax.data.records import Dataset, Fold, Video
from c2f_jax.data.scaling import Scaler
from c2f_jax.errors import InputError
from c2f_jax.experiment import identity
from c2f_jax.experiment.assembly import build_network, build_task
from c2f_jax.experiment.config import data_options, get_config, to_settings
from c2f_jax.experiment.evaluate import predict_fold
from c2f_jax.experiment.regime import build_learner, build_regime
from c2f_jax.experiment.run import build_predictor
from c2f_jax.experiment.transfer import inherit
from c2f_jax.experiment.workdir import (
    FoldDir,
    FoldRecord,
    RunRecord,
    Workdir,
    read_history,
    replacing,
)
from c2f_jax.metrics.results import FoldResult, save_results
from c2f_jax.metrics.scores import score_fold
from c2f_jax.network import Network, Weights
from c2f_jax.training import devices
from c2f_jax.training.checkpoints import Checkpoints
from c2f_jax.training.loop import Outlets, fit
from c2f_jax.training.progress import Progress
from c2f_jax.training.step import TrainState
from c2f_jax.training.trainer import Trainer

log = logging.getLogger(__name__)


def train(
    config: str | Path | ConfigDict,
    data: str | Path | Dataset,
    workdir: str | Path,
    settings: Mapping[str, Any] = {},
    **more_settings: Any,
) -> dict[str, Any]:
    """Trains or resumes the folds that `config.split` names, and returns the run's scores.

    `data` is a data folder, or what `from_arrays` returns. Settings change the config:
    `train("c2f_tcn", "data", "runs/a", {"data.fps": 30}, epochs=100)`.
    """
    config = get_config(config, {**settings, **more_settings})
    hardware.enable_compile_cache()
    # A wrong name should not wait for the data to be read.
    build_learner(config, build_network(config, classes=1, width=1))
    dataset = open_data(config, data)
    run, record = Workdir(workdir), describe_run(config, dataset, data)
    network = build_network(config, len(record.classes), record.width)
    if devices.is_writer():
        start_run(run, record)
    with hardware.memory_errors_explained():
        for fold in dataset.folds:
            FoldJob(config, network, dataset, fold, run).run()
            scores = run.write_scores() if devices.is_writer() else {}
    return scores


def open_data(config: ConfigDict, data: str | Path | Dataset) -> Dataset:
    task = build_task(config, classes=1)
    if not isinstance(data, Dataset):
        return read_dataset(data, config.split, task.supervision, data_options(config))
    for fold in data.folds:
        if lacking := [video.name for video in fold.train if task.known_labels(video) is None]:
            wanted = "labels" if task.supervision == "frames" else task.supervision
            raise InputError(f"This config trains from {wanted}: give them for {some(lacking)}.")
    return data


def describe_run(config: ConfigDict, dataset: Dataset, data: str | Path | Dataset) -> RunRecord:
    features = [video.features for fold in dataset.folds for video in fold.train]
    rates, extractors = {x.fps for x in features}, {x.extractor for x in features}
    extractor = extractors.pop() if len(extractors) == 1 else None
    return RunRecord(
        settings=to_settings(config),
        classes=list(dataset.classes),
        width=features[0].width,
        data=None if isinstance(data, Dataset) else str(Path(data).resolve()),
        fps=rates.pop() if len(rates) == 1 else None,
        backbone=extractor.backbone if extractor else None,
    )


def start_run(run: Workdir, record: RunRecord) -> None:
    with run.locked():
        if run.record_path.exists():
            identity.check_same_run(run, record)
        elif theirs := sorted(
            {"scores.json", "report.html"} & {p.name for p in run.path.iterdir()}
        ):
            raise InputError(f"{run.path} holds {theirs[0]} from elsewhere. {identity.ELSEWHERE}")
        else:
            run.write(record)


class FoldJob:
    """One fold, from its videos to its results. With several hosts, only the writer has files."""

    def __init__(
        self, config: ConfigDict, network: Network, dataset: Dataset, fold: Fold, run: Workdir
    ) -> None:
        self.config, self.network, self.dataset, self.fold = config, network, dataset, fold
        self.workdir, self.folder = run, run.fold(fold.name)
        self.checkpoints = Checkpoints(self.folder.checkpoints)

    def run(self) -> None:
        with self.folder.claimed() if devices.is_writer() else contextlib.nullcontext():
            inherited = inherit(self.config.init_from, self.network, self.dataset, self.fold)
            trainer, record = self._prepare(inherited.scaler if inherited else None)
            if devices.is_writer():
                self._check_and_record(trainer, record)
            start, state = self._first_state(trainer, inherited.fill if inherited else None)
            if start < trainer.steps:
                weights = self._fit(trainer, record, state, start)
            else:
                log.info("Fold %s is already trained.", self.fold.name)
                weights = self.network.unflatten(state.final)
            if devices.is_writer() and not self.folder.has_results():
                with replacing(self.folder.results) as path:
                    save_results(path, self._predict(record, weights, self.fold.test, layers=True))

    def _prepare(self, scaler: Scaler | None) -> tuple[Trainer, FoldRecord]:
        """Derives what the config leaves to the training videos, and lays out the run."""
        config, videos = self.config, self.fold.train
        window = config.window or defaults.base_window([self._as_trained(v) for v in videos])
        lengths = [video.features.frames for video in videos]
        batch_size = config.batch_size or defaults.batch_size(lengths, window)
        if scaler is None:
            features = [video.features for video in videos]
            scaler = Scaler.fit(features) if config.data.standardize else Scaler()
        regime = build_regime(config, self.network, window, batch_size)
        trainer = Trainer(regime, videos, scaler, self._other_folds())
        return trainer, FoldRecord(
            epochs=config.epochs,
            steps=trainer.steps,
            window=window,
            batch_size=batch_size,
            mean=None if scaler.mean is None else scaler.mean.tolist(),
            deviation=None if scaler.deviation is None else scaler.deviation.tolist(),
            videos=identity.fingerprint_fold(self.fold),
        )

    def _as_trained(self, video: Video) -> Video:
        """Without the frame labels that the task does not train on."""
        has_them = self.network.task.supervision == "frames"
        return video if has_them else dataclasses.replace(video, labels=None)

    def _other_folds(self) -> list[list[int]]:
        """The lengths of the other folds' training videos, as far as this fold knows them."""
        fold, names = self.fold, self.dataset.training_names
        frames = {v.name: v.features.frames for v in fold.train + fold.test + fold.validation}
        others = [names[other] for other in names if other != fold.name and fold.name in names]
        return [[frames[v] for v in videos] for videos in others if frames.keys() >= set(videos)]

    def _check_and_record(self, trainer: Trainer, record: FoldRecord) -> None:
        by_fold = "{split}" in self.config.data.features
        identity.check_same_data(self.workdir, self.folder, record.videos, by_fold)
        if steps := self.checkpoints.steps():
            before = self.folder.read()
            if before.epochs == 0:
                raise InputError(
                    f"{self.folder.path} holds imported weights. To train on from them, choose "
                    f"another --workdir and add --config.init_from={self.workdir.path}."
                )
            if before.epochs == record.epochs:
                return
            if not trainer.regime.schedule.continues(
                before.epochs, steps[0], trainer.plan.steps_per_epoch
            ):
                raise InputError(
                    f"{self.folder.path} was planned for {before.epochs} epochs, and {record.epochs} "
                    "would have taken its steps so far differently (the schedule and the warm-up "
                    f"scale with the epochs). Keep --config.epochs={before.epochs}, or choose "
                    f"another --workdir and add --config.init_from={self.workdir.path}."
                )
        self.folder.results.unlink(missing_ok=True)
        self.folder.write(record)

    def _first_state(self, trainer: Trainer, adapt: Any) -> tuple[int, TrainState]:
        learner = trainer.regime.learner
        empty = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), self.network.shapes)
        start, state = 0, learner.start(empty)
        if devices.is_writer() and self.checkpoints.steps():
            start, state = self.checkpoints.restore_state(state)
        elif devices.is_writer():
            weights = self.network.init(self.config.seed)
            state = learner.start(adapt(weights) if adapt else weights)
        start, state = devices.from_writer((np.int32(start), state))
        return int(start), state

    def _fit(self, trainer: Trainer, record: FoldRecord, state: TrainState, start: int) -> Weights:
        fold, steps_per_epoch = self.fold, trainer.plan.steps_per_epoch
        watched = {"validation": fold.validation, "test": fold.test * self.config.watch.test}
        watch_every = self.config.watch.every * any(watched.values())
        if not devices.is_writer():
            return fit(trainer, state, start, None, watch_every)

        def score(weights: Weights) -> dict[str, float]:
            results = {side: self._predict(record, weights, v) for side, v in watched.items() if v}
            scores = {side: score_fold(result) for side, result in results.items() if result.scored}
            return {f"{side}/{key}": x for side in scores for key, x in scores[side].items()}

        log.info(
            "Fold %s: %d videos, window %d, %d steps on %d x %s%s.",
            *(fold.name, len(fold.train), record.window, trainer.steps),
            *(jax.device_count(), jax.devices()[0].device_kind),
            f", resuming at step {start}" * (start > 0),
        )
        _forget_after(self.folder, epoch=start // steps_per_epoch)
        terms, steps = trainer.regime.learner.term_names, range(start, trainer.steps)
        with Progress(
            self.folder.history, f"Fold {fold.name}", terms, steps, steps_per_epoch
        ) as bar:
            outlets = Outlets(bar, self.checkpoints, self.config.checkpoint_seconds, score)
            return fit(trainer, state, start, outlets, watch_every)

    def _predict(
        self, record: FoldRecord, weights: Weights, videos: Sequence[Video], layers: bool = False
    ) -> FoldResult:
        predictor = build_predictor(self.config, self.network, record, weights)
        classes, background = self.dataset.classes, self.config.data.background
        return predict_fold(predictor, self.fold.name, videos, classes, background, layers)


def _forget_after(folder: FoldDir, epoch: int) -> None:
    """Drops what was recorded after the checkpoint from which training resumes."""
    folder.results.unlink(missing_ok=True)
    rows = [json.dumps(row) + "\n" for row in read_history(folder.history) if row["epoch"] <= epoch]
    with replacing(folder.history) as path:
        path.write_text("".join(rows), encoding="utf-8")
