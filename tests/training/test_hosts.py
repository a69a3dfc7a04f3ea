"""Two real processes on loopback, as two hosts."""

import contextlib
import shutil
import signal
import socket

import numpy as np

import c2f_jax
from tests.experiment.jobs import Job, has_trained, saved_steps, train_command, weights


@contextlib.contextmanager
def hosts(folder, *commands, devices=1):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        joining = ["--distributed", f"127.0.0.1:{free.getsockname()[1]}", "--hosts", "2", "--host"]
    with contextlib.ExitStack() as jobs:
        yield [
            jobs.enter_context(
                Job(folder / f"log{i}", [*command, *joining, str(i)], devices=devices)
            )
            for i, command in enumerate(commands)
        ]


def test_two_hosts_stop_and_resume_together_and_end_as_one_process_does(toy_data, tiny, tmp_path):
    # The second host is given a workdir of its own, to show that it writes and needs nothing.
    workdir, unused, alone = tmp_path / "run", tmp_path / "unused", tmp_path / "alone"

    def commands(**more):
        return [train_command(toy_data, path, tiny | more) for path in (workdir, unused)]

    with hosts(tmp_path, *commands(epochs=300), devices=2) as (writer, other):
        writer.wait_until(lambda: has_trained(workdir))
        other.send(signal.SIGTERM)
        assert "on 4 x cpu" in writer.ends_with(143) and "Saved step" in other.ends_with(143)
    (step,) = saved_steps(workdir)

    epochs = step // 2 + 2
    resumed = commands(epochs=epochs, **{"data.stream": "always", "watch.test": True})
    with hosts(tmp_path, *resumed) as (writer, other):
        assert f"resuming at step {step}" in writer.ends_with(0) and "F1@10" in writer.output
        assert "F1@10" not in other.ends_with(0)
    assert not unused.exists() and "test/accuracy" in (workdir / "fold1/history.jsonl").read_text()

    c2f_jax.train("ms_tcn", toy_data, alone, tiny, epochs=epochs)
    np.testing.assert_allclose(weights(workdir), weights(alone), atol=1e-5)


def test_an_error_on_the_writer_stops_the_other_host(toy_data, tiny, tmp_path):
    (tmp_path / "run/fold1").mkdir(parents=True)
    (tmp_path / "run/fold1/checkpoints").write_text("A file where the folder should be.")
    command = train_command(toy_data, tmp_path / "run", tiny, checkpoint_seconds=0)
    with hosts(tmp_path, command, command, devices=2) as (writer, other):
        assert "Cannot save a checkpoint" in writer.ends_with(1)
        assert "Another host failed" in other.ends_with(1)


def test_hosts_with_different_data_are_refused(toy_data, tiny, tmp_path):
    changed = shutil.copytree(toy_data, tmp_path / "data")
    np.save(changed / "features/video_07.npy", np.load(changed / "features/video_07.npy") + 1)
    commands = [train_command(data, tmp_path / "run", tiny) for data in (toy_data, changed)]
    with hosts(tmp_path, *commands) as both:
        assert all("hosts differ" in host.ends_with(1) for host in both)
