"""The compilation cache of the command line."""

import os
import warnings

import jax
import numpy as np
import pytest
from jax._src import compilation_cache

from jaxevo.cli.cache import keep_compiled_code

SIZE = "jax_compilation_cache_max_size"
SECONDS = "jax_persistent_cache_min_compile_time_secs"
OURS = "*lambda*-cache"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A cache that the user has moved, and that takes every program."""
    names = ("jax_compilation_cache_dir", "jax_enable_compilation_cache", SIZE, SECONDS)
    before = {name: getattr(jax.config, name) for name in names}
    reader = compilation_cache.get_executable_and_time
    monkeypatch.setattr(compilation_cache, "get_executable_and_time", reader)
    monkeypatch.delenv(SIZE.upper(), raising=False)
    monkeypatch.setenv(SECONDS.upper(), "0")
    jax.config.update(SECONDS, 0)
    jax.config.update(SIZE, -1)
    jax.config.update("jax_compilation_cache_dir", str(tmp_path / "cache"))
    yield tmp_path / "cache"
    for name, value in before.items():
        jax.config.update(name, value)
    compilation_cache.reset_cache()


def command(factor=2):
    """What a new process does, with any warning as an error."""
    keep_compiled_code()
    compilation_cache.reset_cache()
    with warnings.catch_warnings(action="error"):
        assert jax.jit(lambda x: factor * x)(np.float32(3)) == 3 * factor


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[: len(content) // 2],
        lambda content: b"",
        lambda content: bytes(len(content)),
        lambda content: compilation_cache.compress_executable(b"another program's"),
    ],
    ids=["truncated", "empty", "zeros", "no executable"],
)
def test_a_damaged_entry_is_replaced(folder, damage):
    command()
    (entry,) = folder.glob(OURS)
    entry.write_bytes(damaged := damage(entry.read_bytes()))
    command()
    assert entry.read_bytes() != damaged
    os.utime(entry, ns=(0, 0))
    command()
    assert entry.stat().st_mtime_ns == 0


def test_a_moved_cache_keeps_its_cap(folder):
    command()
    assert getattr(jax.config, SIZE) == 2**30


def test_the_users_own_cap_stays(folder, monkeypatch):
    monkeypatch.setenv(SIZE.upper(), "-1")
    command()
    assert getattr(jax.config, SIZE) == -1


def test_an_entry_without_its_time_of_use_does_not_block_new_ones(folder):
    command()
    next(folder.glob("*-atime")).unlink()
    command(factor=5)
    assert len(list(folder.glob(OURS))) == 2


def test_a_command_runs_quietly_where_there_can_be_no_cache(folder):
    folder.write_text("a file")
    command()
    assert folder.read_text() == "a file"
