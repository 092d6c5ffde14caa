"""From a grid's settings to checked tasks, before anything is compiled."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxevo.checks import LARGEST_COUNT, flag, real_numbers, whole_number
from jaxevo.engine.contracts import Algorithm, Problem
from jaxevo.engine.driver import Task
from jaxevo.engine.sampling import float_dtype
from jaxevo.engine.tracing import Snapshot
from jaxevo.errors import UsageError, unknown_name
from jaxevo.sweeps.builders import Builder, algorithm_builder, problem_builder
from jaxevo.sweeps.grid import DEFAULTS, Grid, Label, label
from jaxevo.sweeps.identity import FIRST_REVISION, REVISION, describe, describe_computation, key_of
from jaxevo.sweeps.measuring import MEASURE_SETTINGS, measures_of

_OWN_SETTINGS = frozenset(
    {"algorithm", "problem", "epochs", "budget", "target", "early_stop", "seed"}
)


@dataclass(frozen=True)
class Cell:
    """One combination of settings. Its runs draw their keys from `keys` and their index.

    The second key leaves out the algorithm, so all algorithms meet the same instances. `problem`
    and `target` are as the user gave them, and not yet in JAX's precision.
    """

    labels: dict[str, Label]
    task: Task
    description: dict[str, Any]
    keys: np.ndarray
    problem: Problem
    target: Any

    @property
    def dim(self) -> int:
        return int(np.size(self.task.problem.space.x0))


def build_cells(grid: Grid, revision: int = REVISION) -> list[Cell]:
    with Snapshot().held():
        return _build_cells(grid, revision)


def _build_cells(grid: Grid, revision: int) -> list[Cell]:
    points = list(grid.cells())
    algorithms = _Maker(algorithm_builder, "algorithm")
    problems = _Maker(problem_builder, "problem")
    taken = _OWN_SETTINGS.union(
        MEASURE_SETTINGS, *{m.builder(s).takes for _, s in points for m in (algorithms, problems)}
    )
    for name in {name for _, settings in points for name in settings} - taken:
        raise unknown_name(
            "setting (no listed algorithm or problem takes it)",
            name,
            taken | {"runs", "out", "trace"},
        )
    for _, settings in points:
        of_problem = problems.builder(settings).takes
        for name in (
            settings.keys() & of_problem & (algorithms.builder(settings).takes | _OWN_SETTINGS)
        ):
            raise UsageError(
                f"{name} is both an argument of the objective and a setting of the search. "
                "Rename the argument."
            )
    return [
        _cell(labels, s, algorithms.make(s), problems.make(s), revision) for labels, s in points
    ]


class _Maker:
    """Builds each distinct algorithm, or each distinct problem, once."""

    def __init__(self, to_builder: Callable[[Any], Builder], setting: str) -> None:
        self._to_builder, self._setting = to_builder, setting
        # The grid keeps every value alive, so their ids are safe keys.
        self._builders: dict[int, Builder] = {}
        self._made: dict[Any, Any] = {}

    def builder(self, settings: dict[str, Any]) -> Builder:
        source = settings.get(self._setting, DEFAULTS[self._setting])
        if id(source) not in self._builders:
            self._builders[id(source)] = self._to_builder(source)
        return self._builders[id(source)]

    def make(self, settings: dict[str, Any]) -> Any:
        builder = self.builder(settings)
        own = {name: value for name, value in settings.items() if name in builder.takes}
        key = (id(builder), *((name, id(value)) for name, value in own.items()))
        if key not in self._made:
            self._made[key] = builder.make(**own)
        return self._made[key]


def _cell(
    labels: dict[str, Label], settings: dict[str, Any], algorithm: Any, problem: Any, revision: int
) -> Cell:
    if not isinstance(algorithm, Algorithm):
        raise UsageError(
            f"algorithm={label(settings['algorithm'])} gave {algorithm!r}, not an Algorithm."
        )
    epochs, budget, target = (settings.get(name) for name in ("epochs", "budget", "target"))
    if epochs is None and budget is None:
        epochs = DEFAULTS["epochs"]
    target = None if target is None else real_numbers("target", target)
    is_first = revision == FIRST_REVISION
    task = Task.of(
        algorithm,
        problem,
        None if epochs is None else whole_number("epochs", epochs, 0, LARGEST_COUNT - 1),
        None if budget is None else whole_number("budget", budget),
        np.asarray(target, float_dtype()) if is_first and target is not None else target,
        flag("early_stop", settings.get("early_stop", True)),
        measures_of(settings, problem, epochs),
    )
    computation = describe_computation(task)
    if is_first and computation:
        task = task.with_constants_embedded()
    # What only decides when a run ends is no part of its identity.
    identity = {
        "seed": whole_number("seed", settings.get("seed", DEFAULTS["seed"]), 0, 2**64 - 1),
        "algorithm": describe(task.algorithm),
        "problem": describe(task.problem.replace(criterion=None)),
    }
    searched = task.problem if is_first else task.problem.without_measuring()
    seeding = identity
    if searched is not task.problem:
        seeding = identity | {"problem": describe(searched.replace(criterion=None))}
    ending = {
        "criterion": task.problem.criterion,
        "epochs": task.epochs,
        "budget": task.budget,
        "early_stop": task.early_stop,
        "measures": task.measures,
        "precision": float_dtype().name,
    }
    keys = np.stack([key_of(seeding), key_of(seeding | {"algorithm": None})])
    return Cell(labels, task, identity | describe(ending) | computation, keys, problem, target)
