"""How much work an identification may take."""

from typing import NamedTuple


class Effort(NamedTuple):
    """Amounts of work, never of time, so that a seed repeats.

    Attributes:
        work: For 1,000 samples, in the units of `iteration_work`.
        breadth: 0, 1 or 2: how many kinds of network are tried. Each kind must be compiled.
        finalists: How many candidates are fitted to all the data and compared.
        iterations: The most that one round gives a candidate.
    """

    work: float
    breadth: int
    finalists: int
    iterations: int

    def work_for(self, samples: int, outputs: int) -> float:
        """Long records are mostly sampled, so their work grows slowly."""
        return self.work * max(samples / 1000, 0.25) ** 0.2 * outputs**0.35


EFFORTS = {
    "quick": Effort(work=6, breadth=0, finalists=5, iterations=100),
    "normal": Effort(work=55, breadth=1, finalists=20, iterations=400),
    "thorough": Effort(work=160, breadth=2, finalists=40, iterations=1500),
}
