import logging
import shutil

import pytest

import c2f_jax
from c2f_jax import cli
from tests.experiment.jobs import train_command


class Command:
    """`c2f` in this process. An exception that would print a traceback fails the test."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, *arguments, code=0):
        self._capsys.readouterr()
        returned = cli.main([str(argument) for argument in arguments])
        printed = self._capsys.readouterr()
        assert returned == code, printed.err
        return printed

    def refuses(self, *arguments):
        printed = self(*arguments, code=1)
        assert printed.out == "" and printed.err.count("c2f: error:") == 1
        return printed.err


@pytest.fixture
def c2f(capsys, monkeypatch):
    log = logging.getLogger("c2f_jax")
    for setting in "handlers", "propagate", "level":  # The command changes these.
        monkeypatch.setattr(log, setting, getattr(log, setting))
    return Command(capsys)


@pytest.fixture
def training(toy_data, tiny):
    """The arguments that train the tiny model into a workdir."""
    return lambda workdir, data=toy_data, **more: train_command(data, workdir, tiny, **more)


@pytest.fixture(scope="session")
def both_folds(toy_data, tiny, tmp_path_factory):
    """A finished run, not to be changed."""
    workdir = tmp_path_factory.mktemp("runs") / "both"
    c2f_jax.train("ms_tcn", toy_data, workdir, tiny, split=0)
    return workdir


@pytest.fixture
def run(both_folds, tmp_path):
    return shutil.copytree(both_folds, tmp_path / "run")


@pytest.fixture
def data(toy_data, tmp_path):
    return shutil.copytree(toy_data, tmp_path / "data")
