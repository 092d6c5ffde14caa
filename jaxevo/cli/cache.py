"""Compiled programs that outlast a command."""

import os
from pathlib import Path
from typing import Any

import jax
import platformdirs

# JAX has no public way to drop an entry.
from jax._src import compilation_cache

_DEFAULTS = {
    "jax_compilation_cache_max_size": 2**30,
    "jax_persistent_cache_min_compile_time_secs": 0.1,
}
_ENTRY, _LAST_USE = "-cache", "-atime"
_read_entry = compilation_cache.get_executable_and_time


def keep_compiled_code() -> None:
    """Turns on JAX's persistent cache. Each setting that the user has made stays."""
    if _folder_name() is None:
        jax.config.update("jax_compilation_cache_dir", platformdirs.user_cache_dir("jaxevo"))
    if not _folder_name() or "://" in _folder_name():
        return
    folder = Path(_folder_name())
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _add_missing_times(folder)
    except OSError:
        jax.config.update("jax_enable_compilation_cache", False)
        return
    for name, value in _DEFAULTS.items():
        if name.upper() not in os.environ:
            jax.config.update(name, value)
    compilation_cache.get_executable_and_time = _read_or_drop_entry  # type: ignore[assignment]


def _folder_name() -> Any:
    return jax.config.jax_compilation_cache_dir  # type: ignore[attr-defined]


def _add_missing_times(folder: Path) -> None:
    """A kill, or a process with no cap, leaves entries without one. JAX 0.10 then adds no more."""
    names = set(os.listdir(folder))
    for key in (name.removesuffix(_ENTRY) for name in names if name.endswith(_ENTRY)):
        if key + _LAST_USE not in names:
            (folder / (key + _LAST_USE)).touch()


def _read_or_drop_entry(key: str, *arguments: Any, **keywords: Any) -> tuple[Any, Any]:
    """JAX itself warns of a damaged entry at every use, and never replaces it."""
    try:
        return _read_entry(key, *arguments, **keywords)
    except OSError:
        raise
    except Exception:
        Path(_folder_name(), key + _ENTRY).unlink(missing_ok=True)
        return None, None
