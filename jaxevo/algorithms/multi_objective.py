"""Algorithms for several objectives."""

from typing import Any

import numpy as np

from jaxevo.algorithms.evolution import Evolution
from jaxevo.algorithms.settings import operator, variant_of
from jaxevo.checks import real_numbers, whole_number
from jaxevo.engine.pareto import MOST_POINTS
from jaxevo.engine.schedules import rate
from jaxevo.operators.multi_objective import Crowded, CrowdedSurvival, Goals, ParetoReservation
from jaxevo.operators.polynomial import PolynomialStep, SimulatedBinary
from jaxevo.operators.selection import RankSelection, Tournament


def nsga2(
    *,
    pop_size: int = 100,
    crossover_rate: Any = 0.9,
    crossover_index: Any = 15.0,
    mutation_rate: Any = None,
    mutation_index: Any = 20.0,
    boundary: Any = "clip",
) -> Evolution:
    """NSGA-II: non-dominated sorting with crowding (Deb et al. 2002).

    Args:
        pop_size: The number of individuals.
        crossover_rate: The probability that a pair crosses over.
        crossover_index: Of simulated binary crossover (eta_c).
        mutation_rate: For each coordinate; by default 1 / their number.
        mutation_index: Of polynomial mutation (eta_m).
        boundary: "clip", "reflect" or "wrap", where the problem has bounds.
    """
    mutation_rate = None if mutation_rate is None else rate("mutation_rate", mutation_rate, 0, 1)
    return Evolution(
        pop_size=whole_number("pop_size", pop_size, 2, MOST_POINTS // 2),
        start="scatter",
        shaping=Crowded(),
        selection=Tournament(),
        recombination=SimulatedBinary(
            rate("crossover_rate", crossover_rate, 0, 1), rate("crossover_index", crossover_index)
        ),
        mutation=PolynomialStep(mutation_rate, rate("mutation_index", mutation_index)),
        boundary=operator("boundary", boundary),
        survival=CrowdedSurvival(),
    )


@variant_of(nsga2)
def goal_ga(
    algorithm: Evolution, *, goals: Any = None, priorities: Any = None, inserted: int | None = None
) -> Evolution:
    """Ranking by goals with priorities, and Pareto reservation (Ferariu and Marcu 2002).

    Args:
        algorithm: Supplies the variation.
        goals: A value for each objective. None, for all or for one, follows the population's mean.
        priorities: A whole number for each objective; higher matters more.
        inserted: How many survivors must be offspring. By default both compete freely.
    """
    if goals is not None:
        goals = np.array(
            [np.nan if g is None else real_numbers("goals", g) for g in np.ravel(goals)]
        )
    if priorities is not None:
        priorities = tuple(whole_number("priorities", p, 0) for p in np.ravel(priorities).tolist())
    if inserted is not None:
        inserted = whole_number("inserted", inserted, 1, algorithm.pop_size)
    return algorithm.replace(
        shaping=Goals(goals, priorities),
        selection=RankSelection(),
        survival=ParetoReservation(inserted),
    )
