"""Which trace samples a folder holds, so that lost ones are computed again."""

import warnings

import numpy as np

from jaxevo.sweeps.batches import Lanes
from jaxevo.sweeps.manifest import Manifest
from jaxevo.sweeps.variables import NOT_RUN, TRACES, Rows


class StoredSamples:
    """Takes note of the rows that are read from a folder."""

    def __init__(self, manifest: Manifest) -> None:
        self._stride = manifest.stride
        self._is_traced = bool(manifest.traces)
        runs = (manifest.size, manifest.runs if self._is_traced else 0)
        # The last column stays False, so that every run has a first missing sample.
        self._is_stored = np.zeros((*runs, manifest.samples + 1), bool)
        self._last_epoch = np.full(runs, NOT_RUN, np.int32)

    def add(self, rows: Rows) -> None:
        cell, run = rows.columns["cell"], rows.columns["run"]
        if rows.kind == TRACES:
            self._is_stored[cell, run, rows.columns["epoch"] // self._stride] = True
        elif self._is_traced:
            self._last_epoch[cell, run] = rows.columns["epochs_run"]

    def with_gaps(self) -> tuple[np.ndarray, ...]:
        """The cells and the indices of the finished runs that lack a sample."""
        return np.nonzero(self._first_missing_epoch(self._is_stored) <= self._last_epoch)

    def without_gaps(self, saved: Lanes) -> Lanes:
        """Those runs of a checkpoint whose earlier samples are all there."""
        if not self._is_traced:
            return saved
        saved = saved.rows(saved.jobs[:, 1] < self._last_epoch.shape[1])
        is_stored = self._is_stored[saved.jobs[:, 0], saved.jobs[:, 1]]
        return saved.rows(self._first_missing_epoch(is_stored) >= saved.epochs)

    def warn_of_gaps(self) -> None:
        if count := len(self.with_gaps()[0]):
            warnings.warn(
                f"{count:,} finished runs lack trace samples, since a file of traces is gone. "
                "Run the same sweep again to compute them.",
                stacklevel=3,
            )

    def _first_missing_epoch(self, is_stored: np.ndarray) -> np.ndarray:
        return np.argmin(is_stored, axis=-1) * self._stride
