"""Whole `c2f` commands, from the start of Python to its exit, on files in a scratch folder."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.runner import GIB, Job, peak_resident_bytes
from benchmarks.workloads import Workload

C2F = (sys.executable, "-m", "c2f_jax")


class Command:
    """A command with a compile cache. Each program that it compiles adds a file there."""

    def __init__(self, words: Sequence[str | Path], cache: Path) -> None:
        self.words, self.cache = [str(word) for word in words], cache
        self.facts: dict[str, Any] = {}

    def run(self) -> int:
        before, began, output = self._cached(), time.monotonic(), []
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(self.cache)}
        with subprocess.Popen(
            self.words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=environment
        ) as process:
            for line in process.stdout or ():
                output.append(f"{time.monotonic() - began:6.1f} s  {line.rstrip()}")
                print(output[-1], flush=True)
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), self.words)
        self.facts = {
            "peak_gib": peak_resident_bytes(usage) / GIB,
            "note": f"{self._cached() - before} compilations; the peak is the host's",
            "output": output,
        }
        return 1

    def job(self, repeats: int = 1) -> Job:
        return Job(self.run, "command", lambda: self.facts, repeats, warm_up=False)

    def _cached(self) -> int:
        return len(list(self.cache.glob("*-cache")))


def train(workload: Workload, runs: Sequence[tuple[str, int]], folder: Path) -> list[Job]:
    """A job for each (recipe, fold). A recipe starts with an empty cache, which its folds share."""
    workload.write(folder / "data")
    return [
        Command(_train(workload, recipe, fold, folder), folder / f"{recipe}-cache").job()
        for recipe, fold in runs
    ]


def predict(workload: Workload, folder: Path) -> list[Job]:
    """The imports that no JAX program escapes, then one video's prediction with a warm cache."""
    video = sorted(workload.test, key=len)[len(workload.test) // 2]
    replace(workload.sample(2), test=(video,)).write(folder / "data")
    cache, features = folder / "cache", folder / "data" / "features" / f"{video.name}.npy"
    Command([*_train(workload, "c2f_tcn", 1, folder), "--config.epochs=1"], cache).run()
    imports = Command([sys.executable, "-c", "import jax, flax.linen, orbax.checkpoint"], cache)
    options = ["--workdir", folder / "c2f_tcn", "--out", folder / "out", "--overwrite"]
    prediction = Command([*C2F, "predict", *options, features], cache)  # type: ignore[list-item]
    prediction.run()
    return [imports.job(repeats=3), prediction.job(repeats=3)]


def _train(workload: Workload, recipe: str, fold: int, folder: Path) -> list[str]:
    words = [*C2F, "train", f"--config={recipe}:{workload.dataset}", f"--config.split={fold}"]
    words += [f"--data={folder / 'data'}", f"--workdir={folder / recipe}"]
    return words + ["--config.epochs=2", "--config.model.channels=4"] * workload.toy
