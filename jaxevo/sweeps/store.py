"""A sweep's folder: `sweep.json`, and Parquet files of rows that are only ever added to."""

import hashlib
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
import numpy as np
import pyarrow as pa
from pyarrow import parquet

from jaxevo.errors import UsageError
from jaxevo.files import UNFINISHED, refuse_misleading_name, write_atomically
from jaxevo.sweeps.manifest import Manifest
from jaxevo.sweeps.variables import RUNS, TRACES, Rows

MANIFEST = "sweep.json"
CHECKPOINTS = "checkpoints"
_LOCK = ".lock"
FLUSH_SECONDS, _FLUSH_BYTES = 15.0, 2**25


def parts_of(folder: Path) -> list[Path]:
    """The file and the folders that hold a stored sweep."""
    return [folder / name for name in (MANIFEST, RUNS, TRACES, CHECKPOINTS)]


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise UsageError(f"{folder} is not a stored sweep: it has no {MANIFEST}.")
    try:
        return Manifest.from_json(path.read_bytes())
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UsageError(f"{path} cannot be read as a sweep: {error}") from error


def read_rows(
    folder: Path, stored: Manifest, asked: Manifest, kinds: tuple[str, ...] = (RUNS, TRACES)
) -> Iterator[Rows]:
    """The stored rows that belong to `asked`, with `cell` as a position in its grid."""
    places = np.array([*asked.places_of(stored.cells), -1], np.int32)
    for kind in kinds:
        for path in sorted((folder / kind).glob("*.parquet")):
            if _name_for(content := path.read_bytes()) != path.name:
                raise UsageError(
                    f"{path} is damaged, renamed or no part of this sweep. "
                    "Delete it, and the same sweep computes what it held."
                )
            table = parquet.read_table(pa.BufferReader(content))
            wanted = [name for name in table.column_names if name not in stored.axes]
            columns = {name: _to_numpy(table[name].combine_chunks()) for name in wanted}
            # A writer may have added cells since the manifest was read.
            cell = places[np.minimum(columns["cell"], len(places) - 1)]
            keep = (cell >= 0) & (columns["run"] < asked.runs)
            if keep.any():
                yield Rows(
                    kind,
                    {name: column[keep] for name, column in (columns | {"cell": cell}).items()},
                )


def without_runs(rows: Rows, is_left_out: np.ndarray) -> Rows:
    """`rows` without the results of the runs that are marked, by cell and index."""
    if rows.kind != RUNS:
        return rows
    is_kept = ~is_left_out[rows.columns["cell"], rows.columns["run"]]
    if is_kept.all():
        return rows
    return Rows(RUNS, {name: column[is_kept] for name, column in rows.columns.items()})


class Writer:
    """Buffers rows and adds them to the folder as whole files."""

    def __init__(self, folder: Path, stored: Manifest, asked: Manifest) -> None:
        self.folder, self.stored, self.asked = folder, stored, asked
        # Each stored cell's position in the grid asked for, or -1; and the way back.
        self.asked_cell = places = np.array(asked.places_of(stored.cells))
        self.stored_cell = np.zeros(asked.size, np.int32)
        self.stored_cell[places[places >= 0]] = np.flatnonzero(places >= 0)
        self._labels = {
            name: pa.array([c["labels"][name] for c in stored.cells]) for name in stored.axes
        }
        # Runs that are repeated only for their traces have their results in the folder already.
        self.has_result = np.zeros((asked.size, asked.runs), bool)
        self._waiting: dict[tuple[object, ...], list[Rows]] = {}
        self._bytes, self._flushed = 0, time.monotonic()

    def add(self, parts: list[Rows]) -> None:
        """Takes rows whose `cell` is a position in the grid that was asked for."""
        for rows in parts:
            rows = without_runs(rows, self.has_result)
            if not len(rows.columns["run"]):
                continue
            shapes = (
                (name, column.shape[1:], column.dtype) for name, column in rows.columns.items()
            )
            self._waiting.setdefault((rows.kind, *shapes), []).append(rows)
            self._bytes += sum(column.nbytes for column in rows.columns.values())
        if self._bytes > _FLUSH_BYTES or time.monotonic() - self._flushed > FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        # Samples go first, so that a run stored as finished has its whole trace.
        for key in sorted(self._waiting, key=lambda key: key[0] != TRACES):
            self._write(self._waiting[key])
            del self._waiting[key]
        self._bytes, self._flushed = 0, time.monotonic()

    def _write(self, parts: list[Rows]) -> None:
        columns = {
            name: np.concatenate([p.columns[name] for p in parts]) for name in parts[0].columns
        }
        columns["cell"] = self.stored_cell[columns["cell"]]
        labels = {name: marks.take(columns["cell"]) for name, marks in self._labels.items()}
        table = pa.table(labels | {name: _to_arrow(column) for name, column in columns.items()})
        parquet.write_table(table, buffer := pa.BufferOutputStream())
        content = buffer.getvalue().to_pybytes()
        path = self.folder / parts[0].kind / _name_for(content)
        write_atomically(path, lambda file: file.write(content))


@contextmanager
def claimed(folder: Path, asked: Manifest) -> Iterator[str]:
    """Keeps other sweeps out of the folder, and enters `asked` in it. Gives a token."""
    is_taken = folder.is_file() or any(folder.glob("[!.]*"))
    if is_taken and not (folder / MANIFEST).exists():
        raise UsageError(
            f"{folder} exists and is not a stored sweep. Choose a new or empty folder."
        )
    if not folder.exists():
        refuse_misleading_name(folder)
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / _LOCK)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise UsageError(
            f"Another sweep is writing to {folder}. Wait for it, or choose another folder."
        ) from None
    try:
        stored = read_manifest(folder).extended(asked) if (folder / MANIFEST).exists() else asked
        for leftover in folder.rglob(f".*{UNFINISHED}"):
            leftover.unlink()
        write_atomically(folder / MANIFEST, lambda file: file.write(stored.to_json().encode()))
        token = uuid.uuid4().hex
        (folder / f".{token}{UNFINISHED}").touch()
        try:
            yield token
        finally:
            (folder / f".{token}{UNFINISHED}").unlink(missing_ok=True)
    finally:
        lock.release()


def is_claimed(folder: Path, token: str) -> bool:
    return (folder / f".{token}{UNFINISHED}").exists()


def _name_for(content: bytes) -> str:
    """A checksum, since Parquet's own leave out the footer."""
    return f"{hashlib.sha256(content).hexdigest()[:32]}.parquet"


def _to_arrow(column: np.ndarray) -> pa.Array:
    array = pa.array(column.ravel())
    for size in reversed(column.shape[1:]):
        array = pa.FixedSizeListArray.from_arrays(array, size)
    return array


def _to_numpy(array: pa.Array) -> np.ndarray:
    shape = [len(array)]
    while pa.types.is_fixed_size_list(array.type):
        shape.append(array.type.list_size)
        array = array.flatten()
    return np.asarray(array.to_numpy(zero_copy_only=False)).reshape(shape)
