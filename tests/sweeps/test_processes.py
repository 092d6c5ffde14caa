"""Real processes: several devices, several hosts, and kills."""

import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxevo as je
from jaxevo.sweeps import executor, store, worker

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.name != "posix", reason="needs signals and a fork server"),
]

SWEEP = "sweep --dim 2,3 --sigma 0.05,0.1 --runs 700 --epochs 300 --trace best --stride 50"
# A few long runs, which only checkpoints can finish between kills, and many short ones.
LONG = {
    "algorithm": "esss-sva",
    "cases": [{"epochs": 60_000, "early_stop": False}, *({"seed": seed} for seed in range(40))],
    "runs": 100,
    "trace": "sigma",
    "stride": 5000,
}


def environment(devices, cache):
    return os.environ | {
        "JAX_PLATFORMS": "cpu",
        "JAX_NUM_CPU_DEVICES": str(devices),
        "JAX_COMPILATION_CACHE_DIR": str(cache),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        "PYTHONPATH": str(Path(__file__).parents[2]),
    }


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def launch(cache):
    started = []

    def start(command, devices=1):
        words = [sys.executable, "-m", "jaxevo", *command.split()]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        started.append(subprocess.Popen(words, env=environment(devices, cache), **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def finish(process, code=0):
    text = process.communicate(timeout=200)[0]
    assert process.returncode == code, text
    return text


def two_hosts(launch, commands):
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        options = f"--coordinator 127.0.0.1:{spare.getsockname()[1]} --hosts 2"
    return [launch(f"{command} {options} --host-id {i}") for i, command in enumerate(commands)]


def stored_runs(folder):
    manifest = store.read_manifest(folder)
    return sum(
        len(rows.columns["run"]) for rows in store.read_rows(folder, manifest, manifest, ("runs",))
    )


def test_devices_and_hosts_give_identical_results(launch, tmp_path):
    for process in [launch(f"{SWEEP} --out {tmp_path / str(n)}", n) for n in (1, 4)]:
        finish(process)
    first, second = map(finish, two_hosts(launch, [f"{SWEEP} --out {tmp_path / 'hosts'}"] * 2))
    assert first.count(" 700 ") == 4
    assert "success" not in second
    for other in ("4", "hosts"):
        assert je.load(tmp_path / other).identical(je.load(tmp_path / "1"))
    assert stored_runs(tmp_path / "hosts") == 2800
    assert len(list((tmp_path / "hosts/runs").iterdir())) > len(
        list((tmp_path / "1/runs").iterdir())
    )


def test_hosts_without_a_shared_folder_are_refused(launch, tmp_path):
    for process in two_hosts(launch, [f"{SWEEP} --out {tmp_path / name}" for name in "ab"]):
        assert "shared file system" in finish(process, 2)


def sweep_with_frequent_saves(folder, devices, cache, is_working, signal_number=None):
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", devices)
    jax.config.update("jax_compilation_cache_dir", str(cache))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    # A shell's background job starts with interrupts ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if signal_number is None:
        executor.CHECKPOINT_SECONDS = store.FLUSH_SECONDS = 0.01
    worker._CALL_SECONDS["cpu"] = 0.002
    advance = worker.Worker.advance

    def slowly(self, **options):
        # The kills must find work left, however fast this machine is.
        if is_working is not None:
            # Short runs may end without a checkpoint, so wait until the long ones are under way.
            if 0 in self._batch.numbers:
                is_working.set()
            time.sleep(0.005)
        return advance(self, **options)

    worker.Worker.advance = slowly
    je.sweep(**LONG, out=folder)


def saved_epochs(folder):
    return max(
        (np.load(path)["epochs"].max(initial=0) for path in folder.glob("checkpoints/*.npz")),
        default=0,
    )


def test_twenty_kills_and_an_interrupt_change_nothing(tmp_path, cache):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["jaxevo.sweeps.api", "pytest"])

    def start(folder, devices, is_working=None, *more):
        process = context.Process(
            target=sweep_with_frequent_saves, args=(folder, devices, cache, is_working, *more)
        )
        process.start()
        assert is_working is None or is_working.wait(120)
        return process

    start(tmp_path / "whole", 1).join()
    folder, generator = tmp_path / "killed", np.random.default_rng(0)

    # Without timed saves, only the interrupt itself can have stored this.
    process = start(folder, 1, context.Event(), signal.SIGINT)
    time.sleep(0.2)
    os.kill(process.pid, signal.SIGINT)
    process.join()
    progress = [saved_epochs(folder)]
    assert progress[0] > 0

    for kill in range(20):
        process = start(folder, 1 + kill % 2, context.Event())
        time.sleep(generator.uniform(0, 0.12))
        process.kill()
        process.join()
        assert process.exitcode == -signal.SIGKILL
        progress.append(saved_epochs(folder))
    assert progress == sorted(progress)
    assert progress[-1] > progress[0]

    start(folder, 4).join()
    assert je.load(folder).identical(je.load(tmp_path / "whole"))
    assert stored_runs(folder) == 4100
    assert not list(folder.glob("checkpoints/*"))
