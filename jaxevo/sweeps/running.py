"""Carrying out a plan: resume, compute, store, show progress."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import jax
import numpy as np

from jaxevo.engine.digests import digest_of
from jaxevo.errors import UsageError
from jaxevo.progress import progress_bar
from jaxevo.sweeps import checkpoints, hosts, store
from jaxevo.sweeps.batches import Batch, Lanes, Runs, batches_of
from jaxevo.sweeps.executor import execute
from jaxevo.sweeps.identity import COMPUTATION, REVISION
from jaxevo.sweeps.manifest import revision_in
from jaxevo.sweeps.plan import Plan
from jaxevo.sweeps.raw_fitness import NegativeRuns
from jaxevo.sweeps.repeating import check_stored_runs
from jaxevo.sweeps.samples import StoredSamples
from jaxevo.sweeps.successes import TargetCheck
from jaxevo.sweeps.variables import RUNS, Rows
from jaxevo.sweeps.worker import Report

Folder = str | os.PathLike[str]
Keep = Callable[[Rows], None]


def revision_for(out: Folder | None) -> int:
    """The revision that a sweep into `out` must follow."""
    if out is None or not (Path(out).expanduser() / store.MANIFEST).is_file():
        return REVISION
    return revision_in(store.read_manifest(Path(out).expanduser()).produced_by)


def carry_out(plan: Plan, keep: Keep, out: Folder | None, progress: bool | None) -> None:
    """Gives `keep` the rows of every run of `plan` once, stored in `out` or computed now."""
    negative = NegativeRuns(plan)
    targets = TargetCheck(plan.cells)

    def keep_and_count(rows: Rows) -> None:
        keep(rows)
        negative.add(rows)
        targets.add(rows)

    if out is not None:
        _resume_and_store(plan, keep_and_count, Path(out).expanduser(), progress)
    elif jax.process_count() > 1:
        raise UsageError("Several hosts share their results through a folder: give out=.")
    else:
        compute(plan, keep_and_count, progress)
    negative.warn()
    targets.warn()


def _resume_and_store(plan: Plan, keep: Keep, folder: Path, progress: bool | None) -> None:
    once = _Once(plan, keep)
    with ExitStack() as stack:
        writer = _open(stack, folder, plan)
        saved: list[Lanes] = []

        def resume() -> None:
            once.read(writer)
            writer.has_result = once.is_stored.copy()
            saved.extend(map(once.samples.without_gaps, checkpoints.load(writer)))

        # No host writes before all have read, so that all divide the same work.
        hosts.together(resume)
        batches = hosts.share_of(
            batches_of(plan.cells, plan.tiers, once.owed()),
            jax.process_index(),
            jax.process_count(),
        )

        def work() -> None:
            try:
                _work(
                    plan,
                    [checkpoints.resumed(batch, saved) for batch in batches],
                    once.add,
                    writer,
                    progress,
                )
            finally:
                writer.flush()

        hosts.together(work)
        if jax.process_count() > 1:
            once.read(writer)
        if hosts.is_first_host():
            checkpoints.prune(writer, once.is_stored)


def compute(plan: Plan, keep: Keep, progress: bool | None = False) -> None:
    """All of `plan` on this host, without a folder."""
    owed = [plan.indices] * len(plan.cells)
    _work(plan, batches_of(plan.cells, plan.tiers, owed), keep, None, progress)


def _repeat(plan: Plan, runs: list[Runs], keep: Keep) -> None:
    _work(plan, batches_of(plan.cells, plan.tiers, runs), keep, None, False)


def _open(stack: ExitStack, folder: Path, plan: Plan) -> store.Writer:
    """The first host takes the folder for all."""

    def claim() -> list[str]:
        token = ""
        if hosts.is_first_host():
            check_stored_runs(folder, plan, _repeat)
            token = stack.enter_context(store.claimed(folder, plan.manifest))
        cells = [(cell.keys.tolist(), cell.description.get(COMPUTATION)) for cell in plan.cells]
        return [token, digest_of(cells, plan.runs)]

    tokens, requests = zip(*hosts.together(claim), strict=True)
    if len(set(requests)) > 1:
        raise UsageError("The hosts were given different sweeps. Run the same command on each.")
    if not all(hosts.together(lambda: store.is_claimed(folder, tokens[0]))):
        raise UsageError(f"Not every host sees the same {folder}. Put it on a shared file system.")
    return store.Writer(folder, store.read_manifest(folder).extended(plan.manifest), plan.manifest)


class _Once:
    """Passes rows on, each finished run only once."""

    def __init__(self, plan: Plan, keep: Keep) -> None:
        self._keep = keep
        self.is_stored = np.zeros((len(plan.cells), plan.runs), bool)
        self.samples = StoredSamples(plan.manifest)

    def add(self, rows: Rows) -> None:
        rows = store.without_runs(rows, self.is_stored)
        if rows.kind == RUNS:
            self.is_stored[rows.columns["cell"], rows.columns["run"]] = True
        self._keep(rows)

    def read(self, writer: store.Writer) -> None:
        for rows in store.read_rows(writer.folder, writer.stored, writer.asked):
            self.samples.add(rows)
            self.add(rows)

    def owed(self) -> list[Runs]:
        """For each cell, the runs that are missing, or whose trace is."""
        is_whole = self.is_stored.copy()
        is_whole[self.samples.with_gaps()] = False
        firsts = [len(cell) if cell.all() else int(np.argmin(cell)) for cell in is_whole]
        return [
            np.flatnonzero(~cell).astype(np.int32)
            if cell[first:].any()
            else range(first, len(cell))
            for cell, first in zip(is_whole, firsts, strict=True)
        ]


@dataclass(frozen=True)
class _Output:
    keep: Keep
    writer: store.Writer | None
    move_bar: Callable[[float], None]
    targets: TargetCheck

    @property
    def takes_checkpoints(self) -> bool:
        return self.writer is not None

    def report(self, report: Report) -> None:
        confirmed = [self.targets.confirmed(rows) for rows in report.rows]
        for rows in confirmed:
            self.keep(rows)
        if self.writer:
            self.writer.add(confirmed)
        self.move_bar(report.progress)

    def checkpoint(self, name: str, lanes: Lanes) -> None:
        if self.writer:
            checkpoints.save(self.writer, name, lanes)


def _work(
    plan: Plan, batches: list[Batch], keep: Keep, writer: store.Writer | None, progress: bool | None
) -> None:
    if batches:
        total = sum(batch.size for batch in batches)
        show = progress if hosts.is_first_host() else False
        with progress_bar(total, show, f"{total:,} runs") as move_bar:
            output = _Output(keep, writer, move_bar, TargetCheck(plan.cells))
            execute(batches, plan.seats, plan.stride, output)
