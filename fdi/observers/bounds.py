"""The conditions under which an EUIO converges (Obuchowicz 2003, eq. 6.25 to 6.29)."""

from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxevo.checks import real_number
from jaxevo.errors import UsageError
from jaxevo.fdi.observers.kalman import EUIO
from jaxevo.fdi.observers.observer import signals


def convergence_bounds(
    observer: EUIO, u: Any, y: Any, x0: Any = None, states: Any = None, zeta: float = 0.01
) -> pd.DataFrame:
    """gamma_1 and gamma_2 at each sample of one run.

    Given the true `states`, the table adds the two sides of eq. 6.29 and whether both `hold`.
    There alpha scales each row of A e to the true change of the error e.
    """
    if not isinstance(observer, EUIO) or np.ndim(y) > 2:
        raise UsageError("The bounds are those of an unknown input observer on one record.")
    names = "a", "prior", "carried", "r", "estimate", "ahead"
    y = signals("y", y, observer.system.outputs)
    a, prior, carried, r, estimate, ahead = observer.record(u, y, x0, names)

    def extremes(matrices: np.ndarray) -> np.ndarray:
        is_finite = np.isfinite(matrices).all(axis=(-2, -1), keepdims=True)
        values = np.linalg.svdvals(np.where(is_finite, matrices, 0))
        return np.where(is_finite[..., 0], values, np.nan)[..., [-1, 0]].T

    c, margin = observer.c, 1 - real_number("zeta", zeta, 0, 1)
    with np.errstate(all="ignore"):
        first = np.divide(*extremes(a)) * np.sqrt(
            margin * extremes(prior)[0] / extremes(carried)[1]
        )
        second = np.divide(*extremes(c)) * np.sqrt(
            extremes(r)[0] / extremes(c @ prior @ c.T + r)[1]
        )
        table = pd.DataFrame({"gamma_1": first, "gamma_2": second})
        if states is None:
            return table
        system: Any = observer.system
        x = signals("states", states, system.states)
        with jax.enable_x64(True):
            true = np.asarray(jax.vmap(system.step)(x, signals("u", u, system.inputs)))
        linear = np.einsum("kij,kj->ki", a, x - estimate)
        alpha = np.where(true == ahead, 1, (true - ahead) / linear)
    table = table.assign(
        alpha=np.abs(alpha).max(axis=1), alpha_from_1=np.abs(alpha - 1).max(axis=1)
    )
    return table.assign(hold=(table.alpha <= first) & (table.alpha_from_1 <= second))
