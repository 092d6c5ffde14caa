"""Named algorithms, each a short composition of operators."""

from collections.abc import Callable

from jaxevo.algorithms.covariance import cma_es
from jaxevo.algorithms.evosax_adapter import evosax
from jaxevo.algorithms.genetic import gesa, gp, sga
from jaxevo.algorithms.gradient_estimates import salomon, stochastic_b
from jaxevo.algorithms.islands import islands
from jaxevo.algorithms.multi_objective import goal_ga, nsga2
from jaxevo.algorithms.programming import cep, ceps, fep, feps
from jaxevo.algorithms.single_point import annealing, ars, stochastic_a, stochastic_c
from jaxevo.algorithms.soft_selection import (
    esss,
    esss_als,
    esss_dof,
    esss_dof_star,
    esss_fdm,
    esss_fv,
    esss_ip,
    esss_ls,
    esss_ms,
    esss_sva,
    esss_vps,
)
from jaxevo.algorithms.strategies import de, es
from jaxevo.engine.contracts import Algorithm

_SOFT = (
    esss,
    esss_sva,
    esss_vps,
    esss_fdm,
    esss_fv,
    esss_ls,
    esss_ms,
    esss_als,
    esss_ip,
    esss_dof,
    esss_dof_star,
)
_CLASSICAL = (cep, ceps, fep, feps, es, sga, gesa, gp)
_ONE_POINT = (stochastic_a, stochastic_b, stochastic_c, ars, salomon, annealing)

ALGORITHMS: dict[str, Callable[..., Algorithm]] = {
    make.__name__.replace("_", "-"): make  # type: ignore[misc]
    for make in (*_SOFT, *_CLASSICAL, *_ONE_POINT, cma_es, de, nsga2, goal_ga, islands, evosax)
}
