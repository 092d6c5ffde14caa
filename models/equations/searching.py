"""Many short runs of genetic programming, and the best trees of each size that they find."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxevo.algorithms.genetic import gp
from jaxevo.engine import driver
from jaxevo.engine.cores import on_every_core
from jaxevo.engine.loops import compiled
from jaxevo.trees import TreeProblem
from jaxevo.trees.problem import least_error

_KEPT_OF_A_SIZE, _ALIKE, _WAVE, _GENERATIONS, _TIDYING = 3, 4e-3, 4, 30, 3
_RATIONAL, _PRICES = "+-*/", (0.0, 0.25, 0.8)
# In the logarithm of the error. Other functions can mimic rational ones, but not beyond the data.
_NODE_PRICE, _BEYOND_RATIONAL, _SPARE_PARAMETERS = 0.006, 0.15, 3
_EXACT = np.log(100 * least_error(np.float64))
_PRUNING: dict[str, Any] = {"tree_mutation": "prune", "mutation_rate": 1.0, "crossover_rate": 0.0}


class Found(NamedTuple):
    """An individual. `error` is the logarithm of its mean squared error."""

    x: np.ndarray
    error: float
    parameters: int
    nodes: int
    is_rational: bool


@dataclass
class Hunt:
    """Searches that share one compiled program, and what they have found.

    Attributes:
        report: Takes the share of the search that has just been done.
    """

    problem: TreeProblem
    random: np.random.Generator
    pop_size: int = 256
    report: Callable[[float], None] = lambda share: None
    found: list[Found] = field(default_factory=list)

    @property
    def is_exact(self) -> bool:
        return any(map(is_exact, self.found))

    @property
    def front(self) -> list[Found]:
        """From small to large, each better than all that are smaller."""
        rivals = [one for one in self.found if one.is_rational]
        front: list[Found] = []
        for one in self.found:
            if not one.is_rational and any(_outdoes(rival, one) for rival in rivals):
                continue
            if not front or _improves(one, front[-1]):
                front.append(one)
        return front

    def search(self, generations: float, seeds: Sequence[np.ndarray] = ()) -> None:
        """Runs in waves, until so many generations are spent or a fit is exact.

        Half of a wave starts afresh, at times from `seeds`, and half from the best so far. Every
        other run keeps to rational functions, since others can mimic those and lead it astray.
        """
        waves = max(round(generations / _GENERATIONS / _WAVE), 1)
        length, grammar = max(round(generations / waves / _WAVE), 1), self.problem.grammar
        rational = grammar.allowing(_RATIONAL).odds if grammar.code("*") else None
        for wave in range(waves):
            jobs = []
            for seat in range(_WAVE):
                is_plain, price = seat % 2 == 0, _PRICES[(wave + seat // 2) % len(_PRICES)]
                own = seeds if wave % 4 == 0 else ()
                if seat >= _WAVE // 2:
                    own = [one.x for one in self.found if one.is_rational or not is_plain]
                jobs.append({"seeds": own, "odds": rational if is_plain else None, "price": price})
            self.run_all(length, jobs)
            self.report(1 / waves)
            if self.is_exact:
                self._shed()
                break

    def _shed(self) -> None:
        """Prunes the exact trees, one subtree at a time, for as long as they stay exact."""
        nodes = np.inf
        while (best := self.front[-1]).nodes < nodes:
            nodes, exact = best.nodes, [best, *filter(is_exact, self.found[::-1])][:2]
            self.run_all(
                1, [{"seeds": [one.x], "is_padded": True, "prunes": True} for one in exact]
            )

    def rejudge(self, problem: TreeProblem) -> None:
        """Goes on with other data or settings, on which all that was found is fitted again."""
        seeds, self.problem, self.found = [one.x for one in self.found], problem, []
        self.run_all(0, [{"seeds": seeds, "is_padded": True}])

    def refitted(self, problem: TreeProblem, front: Sequence[Found]) -> list[Found]:
        """Trees of different sizes, each fitted to other data if it is finite on them."""
        other = Hunt(problem, self.random, self.pop_size)
        other.run_all(0, [{"seeds": [one.x for one in front], "is_padded": True}])
        fitted = {one.parameters: one for one in other.found}
        return [fitted.get(one.parameters, one) for one in front]

    def run_all(self, generations: int, jobs: Sequence[dict[str, Any]]) -> None:
        keys = self.random.integers(2**32, size=(len(jobs), 2), dtype=np.uint32)
        results = on_every_core(
            lambda job: self.run(job[0], generations, **job[1]), zip(keys, jobs, strict=True)
        )
        self.found = _best_of_each_size([*self.found, *(one for own in results for one in own)])

    def run(
        self,
        key: np.ndarray,
        generations: int,
        seeds: Sequence[np.ndarray] = (),
        odds: Any = None,
        is_padded: bool = False,
        price: float = 0.0,
        prunes: bool = False,
    ) -> list[Found]:
        """One run's last population. Unless it `is_padded`, random trees join the seeds.

        A parameter must lower the logarithm of the error by `price` more than it usually must.
        """
        space, grammar = self.problem.space, self.problem.grammar
        rows = np.zeros((self.pop_size, grammar.size))
        if seeds := list(seeds[: self.pop_size]):
            rows[: len(seeds)], rows[len(seeds) :] = seeds, seeds[0] * is_padded
        grammar = grammar if odds is None else grammar.replace(odds=odds)
        problem = self.problem.replace(space=space.replace(seeds=rows, grammar=grammar))
        half = problem.samples / 2
        problem = problem.replace(penalty=1 + price * half, parsimony=_NODE_PRICE * half)
        algorithm = gp(pop_size=self.pop_size, **(_PRUNING if prunes else {}))
        task = jax.device_put(driver.Task.of(algorithm, problem, generations))
        run, left = _start(task, key), generations + 1
        while left:
            (run, summary), left = _step(task, run), left - 1
            # An exact fit may still have terms to shed.
            if np.nanmin(summary[0], initial=np.inf) < _EXACT:
                left = min(left, _TIDYING)
        x = np.asarray(run.state.population.x)
        codes = grammar.unpack(x).codes
        is_rational = np.all(
            (grammar.arity(codes) == 0) | grammar.is_named(codes, _RATIONAL), (1, 2)
        )
        columns = (x, *(np.asarray(a).tolist() for a in (*summary, is_rational)))
        return [Found(*one) for one in zip(*columns, strict=True) if np.isfinite(one[1])]


def is_exact(one: Found) -> bool:
    return bool(one.error < _EXACT)


@compiled()
def _start(task: driver.Task, key: Any) -> driver.Run:
    return driver.start(task, key, key)


@compiled()
def _step(task: Any, run: driver.Run) -> tuple[driver.Run, tuple[Any, ...]]:
    run = driver.step(task, run)
    x, values = run.state.population.x, -run.state.population.score
    errors = task.problem.log_errors(x, values) / task.problem.fitted.samples["targets"].shape[1]
    return run, (errors, *task.problem.sizes(x))


def _best_of_each_size(found: Sequence[Found]) -> list[Found]:
    kept: dict[Any, list[Found]] = {}
    for one in sorted(found, key=lambda one: (one.parameters, _merit(one))):
        own = kept.setdefault((one.parameters, one.is_rational), [])
        if len(own) < _KEPT_OF_A_SIZE and all(abs(one.error - o.error) > _ALIKE for o in own):
            own.append(one)
    return sorted(
        (one for own in kept.values() for one in own), key=lambda one: (one.parameters, _merit(one))
    )


def _outdoes(rational: Found, other: Found) -> bool:
    is_as_good = rational.error < max(other.error + _BEYOND_RATIONAL, _EXACT)
    return is_as_good and rational.parameters <= other.parameters + _SPARE_PARAMETERS


def _improves(one: Found, last: Found) -> bool:
    is_better = one.error < last.error - _ALIKE and not is_exact(last)
    return is_better and one.parameters > last.parameters


def _merit(one: Found) -> float:
    return (
        max(one.error, _EXACT) + _NODE_PRICE * one.nodes + _BEYOND_RATIONAL * (not one.is_rational)
    )
