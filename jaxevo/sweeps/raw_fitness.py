"""Noticing runs in which raw fitness selected nothing."""

import numpy as np

from jaxevo.operators.shaping import uses_raw_fitness, warn_of_no_selection
from jaxevo.sweeps.plan import Plan
from jaxevo.sweeps.variables import RUNS, Rows


class NegativeRuns:
    """Counts the runs under raw fitness whose every value was negative."""

    def __init__(self, plan: Plan) -> None:
        # Under constraints, ranks stand in for the values.
        self._is_raw = np.array(
            [
                uses_raw_fitness(cell.task.algorithm) and not cell.task.problem.constraints
                for cell in plan.cells
            ]
        )
        self._count = 0

    def add(self, rows: Rows) -> None:
        if rows.kind == RUNS:
            best = rows.columns["best_value"][self._is_raw[rows.columns["cell"]]]
            self._count += int(np.sum(best < 0))

    def warn(self) -> None:
        if self._count:
            warn_of_no_selection(f"{self._count:,} runs")
