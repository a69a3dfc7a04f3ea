"""Runs each case in its own process. A wave of them prepares at once; one is timed at a time."""

import importlib
import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

GIB = 2**30


@dataclass(frozen=True)
class Job:
    """Work that is ready to be timed."""

    run: Callable[[], float]
    """Does some of it, waits for the device, and says how many units that was."""
    unit: str
    facts: Callable[[], dict[str, Any]]
    """Asked after the timing: `device`, `peak_gib` and a `note`."""
    repeats: int = 5
    warm_up: bool = True
    """Whether to run once untimed first, which wakes a device that has idled."""


@dataclass(frozen=True)
class Case:
    """One process. `prepare(*arguments)` gives a job for each of `names`."""

    names: tuple[str, ...]
    prepare: str
    """As `module:function`, so that only the case's own process imports JAX or PyTorch."""
    arguments: tuple[Any, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    gib: float = 0
    """A generous guess at the GPU memory that it holds while it waits."""
    last: bool = False
    """Whether it prepares with the first wave, but is timed once every wave has left the GPU."""


@dataclass(frozen=True)
class Result:
    name: str
    seconds: tuple[float, ...] = ()
    """Each repeat's time for one unit."""
    unit: str = ""
    facts: Mapping[str, Any] = field(default_factory=dict)
    error: str = ""


@dataclass(frozen=True)
class Limits:
    jobs: int
    gib: float
    prepare_seconds: float
    timing_seconds: float


def run_cases(
    cases: Sequence[Case], wanted: Callable[[str], bool], limits: Limits, logs: Path
) -> Generator[Result, None, None]:
    """Yields a result for every wanted name, failed or not."""
    with ExitStack() as stack:

        def start(wave: Sequence[Case]) -> list[Worker]:
            workers = [stack.enter_context(closing(Worker(case, logs))) for case in wave]
            for worker in workers:
                worker.send(worker.case)
            return workers

        def finish(workers: list[Worker], others: list[Worker]) -> Iterator[Result]:
            began = time.monotonic()
            for worker in workers + others:
                worker.await_ready(began + limits.prepare_seconds)
            if workers:
                took = time.monotonic() - began
                print(f"Waited {took:.0f} s for {len(workers)} cases.", file=sys.stderr, flush=True)
            for worker in workers:
                for name in filter(wanted, worker.case.names):
                    yield worker.measure(name, limits.timing_seconds)
            for worker in workers:
                worker.close()

        last = start([case for case in cases if case.last])
        for wave in fill_waves([case for case in cases if not case.last], limits):
            yield from finish(start(wave), last)
        yield from finish(last, [])


def fill_waves(cases: Sequence[Case], limits: Limits) -> Iterator[list[Case]]:
    wave: list[Case] = []
    for case in cases:
        if wave and (len(wave) == limits.jobs or sum(c.gib for c in [*wave, case]) > limits.gib):
            yield wave
            wave = []
        wave.append(case)
    if wave:
        yield wave


class Worker:
    """A case's process. Once it has failed, every request gives that failure."""

    def __init__(self, case: Case, logs: Path) -> None:
        self.case, self.error, self.prepared_in = case, "", None
        self.log = logs / f"{case.names[0].replace('/', '-')}.log"
        self.log.touch()
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, self.log))
        self.process.start()
        theirs.close()

    def send(self, message: Any) -> None:
        with suppress(OSError):  # The next answer's absence reports a process that has died.
            self.connection.send(message)

    def await_ready(self, deadline: float) -> None:
        if self.prepared_in is None:
            self.prepared_in = self._answer(deadline, "preparing")

    def measure(self, name: str, seconds: float) -> Result:
        self.send(name)
        answer = self._answer(time.monotonic() + seconds, "being timed")
        if self.error:
            return Result(name, error=self.error)
        times, unit, facts = answer
        return Result(name, times, unit, {**facts, "prepared_in": self.prepared_in})

    def close(self) -> None:
        if self.process.is_alive():
            with suppress(psutil.NoSuchProcess):
                for child in psutil.Process(self.process.pid).children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        child.kill()
            self.process.kill()
        self.process.join()

    def _answer(self, deadline: float, doing: str) -> Any:
        if self.error:
            return None
        try:
            if self.connection.poll(max(deadline - time.monotonic(), 0)):
                return self.connection.recv()
            why = f"Passed the deadline while {doing}."
        except (EOFError, OSError):
            self.process.join(5)  # Its traceback may still be on the way to the log.
            why = f"Stopped while {doing}."
        self.close()
        self.error = f"{why}\n{self.log.read_text(errors='replace')[-6000:]}".strip()
        return None


def _serve(connection: Connection, log: Path) -> None:
    began = time.monotonic()
    with log.open("a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    case: Case = connection.recv()
    os.environ.update(case.environment)
    module, function = case.prepare.split(":")
    prepared = getattr(importlib.import_module(module), function)(*case.arguments)
    jobs: dict[str, Job] = dict(zip(case.names, prepared, strict=True))
    connection.send(time.monotonic() - began)
    while True:
        job = jobs[connection.recv()]
        if job.warm_up:
            job.run()
        seconds = []
        for _ in range(job.repeats):
            start = time.perf_counter()
            units = job.run()
            seconds.append((time.perf_counter() - start) / units)
        connection.send((tuple(seconds), job.unit, job.facts()))


def peak_resident_bytes(usage: Any) -> int:
    """From a `resource.struct_rusage`, which counts bytes on macOS and KiB on Linux."""
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
