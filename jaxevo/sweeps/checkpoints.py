"""Saving runs between two epochs, and taking them up again."""

import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax
import numpy as np

from jaxevo import __version__
from jaxevo.engine.tiles import tile_shapes
from jaxevo.files import write_atomically
from jaxevo.sweeps.batches import Batch, Lanes, as_array
from jaxevo.sweeps.store import CHECKPOINTS, Writer

# Workers name their checkpoints by a UUID. Any other file there is the user's.
_OWN_NAMES = "[0-9a-f]" * 32 + ".npz"


def save(writer: Writer, name: str, lanes: Lanes) -> None:
    """Replaces the checkpoint `name`, once everything that led up to it is stored."""
    writer.flush()
    jobs = np.stack([writer.stored_cell[lanes.jobs[:, 0]], lanes.jobs[:, 1]], axis=1)
    write_atomically(
        writer.folder / CHECKPOINTS / f"{name}.npz",
        lambda file: np.savez(
            file, *lanes.leaves, jobs=jobs, epochs=lanes.epochs, versions=_versions()
        ),
    )


def load(writer: Writer) -> list[Lanes]:
    """The latest state of each saved run, with `cell` as a position in the grid asked for."""
    saved = [lanes for _, lanes in _read(writer.folder) if lanes is not None]
    places = writer.asked_cell
    latest = [
        lanes.rows(is_latest & (places[lanes.jobs[:, 0]] >= 0))
        for lanes, is_latest in zip(saved, _latest(saved), strict=True)
    ]
    return [
        lanes._replace(jobs=np.stack([places[lanes.jobs[:, 0]], lanes.jobs[:, 1]], axis=1))
        for lanes in latest
    ]


def prune(writer: Writer, is_stored: np.ndarray) -> None:
    """Deletes the checkpoints whose runs are all finished or saved later elsewhere."""
    files = list(_read(writer.folder))
    usable = [(path, lanes) for path, lanes in files if lanes is not None]
    places, needed = writer.asked_cell, set()
    for (path, lanes), is_latest in zip(
        usable, _latest([lanes for _, lanes in usable]), strict=True
    ):
        cells, runs = places[lanes.jobs[is_latest, 0]], lanes.jobs[is_latest, 1]
        if (
            np.any(cells < 0)
            or np.any(runs >= is_stored.shape[1])
            or not is_stored[cells, runs].all()
        ):
            needed.add(path)
    for path in {path for path, _ in files} - needed:
        path.unlink()


def resumed(batch: Batch, saved: Sequence[Lanes]) -> Batch:
    """`batch`, with those of its runs that were saved continuing from there."""
    if not saved:
        return batch
    layout, leaves = batch.program.layout, jax.tree.leaves(tile_shapes(batch.program).runs)
    wanted = [(leaf.shape, leaf.dtype) for leaf in leaves]
    fitting = [
        lanes
        for lanes in saved
        if [(layout.shape(a.shape[1:]), a.dtype) for a in lanes.leaves] == wanted
    ]
    if not fitting:
        return batch
    columns = zip(*((lanes.jobs, lanes.epochs, *lanes.leaves) for lanes in fitting), strict=True)
    jobs, epochs, *states = map(np.concatenate, columns)

    entries, is_owed = [], np.zeros(len(jobs), bool)
    for entry in batch.entries:
        if (is_own := jobs[:, 0] == entry.number).any():
            is_owed |= is_own & np.isin(jobs[:, 1], as_array(entry.runs))
            entry = entry._replace(runs=np.setdiff1d(as_array(entry.runs), jobs[is_own, 1]))
        entries.append(entry)
    lanes, rest = Lanes(jobs, epochs, states).rows(is_owed), Batch(batch.program, entries)
    rest.interrupted = [
        lanes.rows(slice(i, i + layout.width)) for i in range(0, len(lanes.jobs), layout.width)
    ]
    return rest


def _read(folder: Path) -> Iterator[tuple[Path, Lanes | None]]:
    """None stands for a file that is damaged or from other versions; its runs start again."""
    for path in sorted((folder / CHECKPOINTS).glob(_OWN_NAMES)):
        try:
            with np.load(path, allow_pickle=False) as file:
                leaves = [file[f"arr_{i}"] for i in range(len(file) - 3)]
                lanes = (
                    Lanes(file["jobs"], file["epochs"], leaves)
                    if file["versions"] == _versions()
                    else None
                )
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
            lanes = None
        yield path, lanes


def _latest(saved: Sequence[Lanes]) -> list[np.ndarray]:
    """For each checkpoint, which of its runs are not saved at a later epoch in another."""
    if not saved:
        return []
    jobs, epochs = (
        np.concatenate([s.jobs for s in saved]),
        np.concatenate([s.epochs for s in saved]),
    )
    order = np.argsort(-epochs, kind="stable")
    is_latest = np.zeros(len(jobs), bool)
    is_latest[order[np.unique(jobs[order], axis=0, return_index=True)[1]]] = True
    return np.split(is_latest, np.cumsum([len(s.jobs) for s in saved])[:-1])


def _versions() -> str:
    return f"jaxevo {__version__}, jax {jax.__version__}"
