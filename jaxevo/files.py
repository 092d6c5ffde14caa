"""Writing files so that nothing is lost."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import IO

from jaxevo.errors import UsageError

UNFINISHED = ".unfinished"


def write_atomically(path: Path, write: Callable[[IO[bytes]], object]) -> None:
    """Replaces `path` with what `write` writes, or leaves it as it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}{UNFINISHED}")
    try:
        with draft.open("wb") as file:
            write(file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def refuse_existing(path: Path) -> None:
    if path.exists():
        raise UsageError(
            f"{path} exists. Choose another name, or replace it with overwrite=True or --overwrite."
        )


def write_new(path: str | os.PathLike[str], content: bytes, overwrite: bool = False) -> None:
    """Writes `content`, but not over a file that holds anything else."""
    file = Path(path).expanduser()
    if not (overwrite or (file.is_file() and file.read_bytes() == content)):
        refuse_existing(file)
    write_atomically(file, lambda opened: opened.write(content))
