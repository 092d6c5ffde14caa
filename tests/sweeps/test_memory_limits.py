"""A container's or a job's memory limit counts as the host's does."""

import os
import sys
from types import SimpleNamespace

import psutil
import pytest

import jaxevo as je
from jaxevo.sweeps import memory_limits

MB = 2**20
V1 = "9:cpu,cpuacct:/other\n4:memory:/docker/abc\n0::/docker/abc"


@pytest.fixture(autouse=True)
def large_host(tmp_path, monkeypatch):
    monkeypatch.setattr(memory_limits, "MEMBERSHIPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory_limits, "CGROUPS", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10**5 * MB))
    usage = SimpleNamespace(rss=100 * MB, vms=700 * MB, data=300 * MB)
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: usage)
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{content}\n")


CGROUPS = {
    "container": ({"cgroup": "0::/", "memory.max": 500 * MB, "memory.current": 200 * MB}, 300),
    "cached files": (
        {
            "cgroup": "0::/",
            "memory.max": 500 * MB,
            "memory.current": 490 * MB,
            "memory.stat": f"anon 1\nactive_file {90 * MB}\ninactive_file {300 * MB}",
        },
        400,
    ),
    "limit of an ancestor": (
        {
            "cgroup": "0::/job:1/step/task",
            "job:1/step/task/memory.max": "max",
            "job:1/step/memory.max": 900 * MB,
            "job:1/memory.max": 400 * MB,
        },
        400,
    ),
    "version 1, mounted as the root": (
        {
            "cgroup": V1,
            "memory/memory.limit_in_bytes": 500 * MB,
            "memory/memory.usage_in_bytes": 300 * MB,
            "memory/memory.stat": f"total_inactive_file {50 * MB}",
        },
        250,
    ),
    "version 1, unlimited": (
        {"cgroup": V1, "memory/docker/abc/memory.limit_in_bytes": 2**63 - 4096},
        10**5,
    ),
    "already above": ({"cgroup": "0::/", "memory.max": MB, "memory.current": 2 * MB}, 0),
    "no cgroups": ({}, 10**5),
}


@pytest.mark.parametrize(("files", "megabytes"), CGROUPS.values(), ids=CGROUPS)
def test_what_a_cgroup_leaves(tmp_path, files, megabytes):
    write(tmp_path, files)
    assert memory_limits.free_memory() == megabytes * MB


@pytest.mark.parametrize(
    ("variables", "megabytes"),
    [
        ({"SLURM_MEM_PER_NODE": "4000"}, 3900),
        ({"SLURM_MEM_PER_CPU": "500", "SLURM_CPUS_ON_NODE": "4"}, 1900),
        ({"SLURM_MEM_PER_NODE": "0"}, 10**5),
    ],
)
def test_what_a_slurm_job_leaves(monkeypatch, variables, megabytes):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert memory_limits.free_memory() == megabytes * MB


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce these")
@pytest.mark.parametrize(("name", "megabytes"), [("RLIMIT_AS", 300), ("RLIMIT_DATA", 700)])
def test_what_ulimit_leaves(monkeypatch, name, megabytes):
    import resource

    limits = {getattr(resource, name): (1000 * MB, resource.RLIM_INFINITY)}
    unlimited = (resource.RLIM_INFINITY, resource.RLIM_INFINITY)
    monkeypatch.setattr(resource, "getrlimit", lambda kind: limits.get(kind, unlimited))
    assert memory_limits.free_memory() == megabytes * MB


def test_a_sweep_too_large_for_its_container_is_refused(tmp_path):
    write(tmp_path, {"cgroup": "0::/", "memory.max": 10**7})
    with pytest.raises(je.UsageError, match=r"need .* 8\.0 MB is free"):
        je.sweep(runs=10**6, epochs=0)


def test_a_large_grid_is_refused_before_its_cells_are_built(monkeypatch):
    monkeypatch.delattr("jaxevo.sweeps.plan.build_cells")
    with pytest.raises(je.UsageError, match="16,000,000,000 runs need"):
        je.sweep(sigma=range(1, 401), seed=range(400), runs=10**5)
