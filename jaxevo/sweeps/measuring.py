"""From a cell's settings to the quality measures that it gathers."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array
from jax import numpy as jnp

from jaxevo.checks import real_number, whole_number
from jaxevo.engine.afresh import JitAfresh
from jaxevo.engine.contracts import Problem, as_arrays
from jaxevo.engine.driver import values_at
from jaxevo.engine.measures import MEASURES, Measures
from jaxevo.engine.schedules import rate
from jaxevo.engine.threefry import as_key
from jaxevo.errors import UsageError, look_up
from jaxevo.problems.conditions import vector

MEASURE_SETTINGS = frozenset(
    {"measures", "period", "worst", "acceptable", "acceptable_distance", "average_optimum"}
)
_SAMPLES, _ZOOMS, _MOST_EPOCHS = 2048, 12, 1000


def measures_of(settings: dict[str, Any], problem: Problem, epochs: Any) -> Measures | None:
    """`measures=True` asks for every measure that the other settings make possible."""
    asked = settings.get("measures", False)
    if asked is False:
        return None
    period = settings.get("period", getattr(problem, "period", None))
    checks: dict[str, Callable[[str, Any], Any]] = {
        "worst": real_number,
        "acceptable": lambda name, value: rate(name, value, -np.inf),
        "acceptable_distance": rate,
        "average_optimum": lambda name, value: vector(name, value, len(problem.space.x0)),
    }
    given = {
        name: check(name, settings[name]) for name, check in checks.items() if name in settings
    }
    measures = Measures((), None if period is None else whole_number("period", period), **given)
    names = list(MEASURES) if asked is True else [asked] if isinstance(asked, str) else list(asked)
    for name in names:
        look_up("measure", name, MEASURES)

    if problem.space.domain is not None and not jax.eval_shape(
        type(problem).draw, as_arrays(problem), as_key(0)
    ):
        last = int(epochs) if problem.time_varying and epochs else 0
        if "optimality" in names and measures.worst is None:
            measures = measures.replace(worst=_extreme(problem, np.array([last]), -1)[1])
        if (
            "averaged_acceptability" in names
            and measures.average_optimum is None
            and (last or not problem.time_varying)
        ):
            times = (
                np.arange(1, last + 1)
                if last <= _MOST_EPOCHS
                else np.random.default_rng(0).integers(1, last + 1, _MOST_EPOCHS)
            )
            measures = measures.replace(
                average_optimum=_extreme(problem, times if last else np.array([0]), 1)[0]
            )
    return measures.replace(
        names=tuple(
            name
            for name in MEASURES
            if name in names and (asked is not True or measures.can_give(name, problem))
        )
    )


def _extreme(problem: Problem, epochs: np.ndarray, sign: int) -> tuple[np.ndarray, float]:
    """Where in the domain the mean over `epochs` is best (`sign` 1) or worst, and its value."""
    domain, generator = problem.space.domain, np.random.default_rng(0)
    if domain is None:
        raise UsageError("This measure needs bounds=.")
    centre, half = (domain.low + domain.high) / 2, (domain.high - domain.low) / 2
    for _ in range(_ZOOMS):
        points = np.clip(
            centre + 1.2 * half * generator.uniform(-1, 1, (_SAMPLES, len(centre))),
            domain.low,
            domain.high,
        )
        points[0] = centre
        scores = np.asarray(_mean_scores(*as_arrays((problem, points, epochs))))
        best = np.argmax(np.nan_to_num(sign * scores, nan=-np.inf))
        centre, half = points[best], half / 2
    return centre, float(scores[best] if problem.space.maximize else -scores[best])


@JitAfresh
def _mean_scores(problem: Problem, points: Array, epochs: Array) -> Array:
    values = jax.lax.map(lambda epoch: values_at(problem, points, epoch, as_key(0)), epochs)
    return problem.space.signed(jnp.mean(values, axis=0))
