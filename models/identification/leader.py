"""The best candidate so far."""

from collections.abc import Callable

import numpy as np

from jaxevo.models.identification.finals import Finalist
from jaxevo.models.identification.linear_stage import Stage
from jaxevo.models.training.workshop import Candidate


class Leader:
    """Follows the search, to show its progress and to answer Ctrl-C."""

    def __init__(self, move_bar: Callable[..., None]) -> None:
        self._move_bar = move_bar
        self.stage: Stage | None = None
        self._linear: Candidate | None = None
        self._best: Candidate | None = None

    def see(self, stage: Stage, candidate: Candidate | None, work: float) -> None:
        best, title = self._best, None
        is_comparable = candidate and np.isfinite(candidate.error) and self.stage in (None, stage)
        # Errors on more windows replace those on fewer, unless they are far worse.
        if (
            candidate
            and is_comparable
            and (
                best is None
                or candidate.error < best.error * (2 if candidate.seen > best.seen else 1)
            )
        ):
            self.stage, self._best = stage, candidate
            title = f"{candidate.network.describe()}: {np.sqrt(candidate.error):.2%} error"
        self._move_bar(work, title)

    def settle(self, stage: Stage) -> None:
        self.stage, self._linear, self._best = stage, stage.baseline, stage.baseline

    def so_far(self) -> tuple[Stage, list[Finalist], Finalist]:
        """The linear model and the best one. Before there is any, the interruption goes on."""
        if self.stage is None or self._best is None:
            raise KeyboardInterrupt
        kept = dict.fromkeys([self._linear or self._best, self._best])
        front = [Finalist.of(candidate, candidate, self.stage) for candidate in kept]
        return self.stage, front, front[-1]
