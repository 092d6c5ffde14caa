"""Whole populations of weights at once, and the same as a problem for the engine."""

from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jax import numpy as jnp

from jaxevo.checks import whole_number
from jaxevo.engine.backend import on_cpu
from jaxevo.engine.contracts import Problem, as_arrays
from jaxevo.engine.cores import on_every_core, worker_count
from jaxevo.engine.kernels import in_gpu_kernel
from jaxevo.engine.loops import compiled
from jaxevo.engine.population import Evaluation
from jaxevo.engine.sampling import float_dtype
from jaxevo.engine.space import Box, Space, static
from jaxevo.errors import UsageError
from jaxevo.models.data.conversion import with_last_outputs
from jaxevo.models.data.records import Records, paired
from jaxevo.models.networks.network import Network
from jaxevo.models.networks.rollouts import squared_errors
from jaxevo.models.training.windows import Windows
from jaxevo.tags import stored_as

# A CPU's tile of lanes, with its weights, stays in the fastest cache.
_CPU_LANES, _VECTOR = 64, 16
_LEAD, _DOMAIN, _STEP = 128, 1.0, 0.05


def mean_squared_errors(network: Network, weights: Array, windows: Windows) -> Array:
    """The free-run error from the zero state, for each row of `weights`. A pure function."""
    if on_cpu():
        count = len(weights)
        lanes = min(_CPU_LANES, count + -count % _VECTOR) if count > 2 else count
        tiles = jnp.pad(weights, ((0, -count % lanes), (0, 0))).reshape(-1, lanes, network.size)
        total = lax.map(lambda tile: _summed_errors(network, tile, windows), tiles).ravel()[:count]
    else:

        def of_window(window: Windows) -> Array:
            alone = jax.tree.map(lambda array: array[None], window)
            return in_gpu_kernel(lambda lanes: _summed_errors(network, lanes.T, alone), weights.T)

        # A GPU takes the windows side by side too.
        total = jax.vmap(of_window)(windows).sum(axis=0)
    return total / jnp.maximum(jnp.sum(windows.fitted), 1)


def _summed_errors(network: Network, weights: Array, windows: Windows) -> Array:
    cells = network.cell(weights)

    def of_window(window: Windows) -> Array:
        return squared_errors(cells, cells.rest(), window.u, window.y, window.fitted, len(weights))

    return jnp.where(cells.is_stable(), lax.map(of_window, windows).sum(axis=0), np.inf)


_mean_squared_errors = compiled(0)(mean_squared_errors)


def evaluate(network: Network, weights: Any, u: Any, y: Any) -> np.ndarray:
    """The mean squared free-run error of each row of `weights`, from the zero state.

    >>> from jaxevo.models import DMLP
    >>> network, u = DMLP(hidden=(5,)), np.linspace(-1, 1, 100)
    >>> evaluate(network, network.random_weights(1000), u, u**2).shape
    (1000,)
    """
    return errors_on_every_core(network, weights, windows_of(network, paired(u, y)))


def errors_on_every_core(network: Network, weights: Any, windows: Windows) -> np.ndarray:
    weights = np.atleast_2d(np.asarray(weights, float_dtype()))
    network.check_weights(weights.shape[1:])
    windows = jax.device_put(as_arrays(windows))
    if not on_cpu():
        return np.array(_mean_squared_errors(network, weights, windows))
    share = -(-len(weights) // worker_count() // _VECTOR) * _VECTOR or _VECTOR
    parts = np.resize(weights, (-(-len(weights) // share), share, network.size))
    errors = on_every_core(lambda part: _mean_squared_errors(network, part, windows), parts)
    return np.concatenate(list(errors))[: len(weights)]


def windows_of(
    network: Network, data: Records, series_parallel: bool = False, **options: Any
) -> Windows:
    """`data` as it is, for a network that starts each window at zero."""
    if (len(data.inputs), len(data.outputs)) != (network.inputs, network.outputs):
        raise UsageError(
            f"The network has {network.inputs} inputs and {network.outputs} outputs, and the data "
            f"{len(data.inputs)} and {len(data.outputs)}."
        )
    if series_parallel and not network.feedback:
        raise UsageError("Series-parallel use needs a network with feedback=True.")
    pairs = [(with_last_outputs(r.u, r.y) if series_parallel else r.u, r.y) for r in data.records]
    return Windows.of(pairs, lead=_LEAD, **options)


@stored_as("WeightProblem", "windows network batch")
class WeightProblem(Problem):
    """The mean squared error of a network, over its flat weights.

    Attributes:
        batch: If given, each epoch sees only the next so many samples, so that learning is on-line.
            The network runs through the 128 before them to forget its zero state.
    """

    windows: Windows
    network: Network = static()
    batch: int | None = static(default=None)

    @classmethod
    def around(
        cls, network: Network, windows: Windows, weights: Any, step: Any, batch: Any = None
    ) -> "WeightProblem":
        limit = np.full(network.size, _DOMAIN)
        space = Space(weights, step=step, domain=Box(weights - limit, weights + limit))
        batch = None if batch is None else min(whole_number("batch", batch), windows.length)
        return cls(space, None, windows, network, batch)

    @property
    def time_varying(self) -> bool:
        return self.batch is not None

    def evaluate(self, x: Array, epoch: Array, key: Array) -> Evaluation:
        windows = self.windows if self.batch is None else self._batch_at(epoch, self.batch)
        return Evaluation(mean_squared_errors(self.network, x, windows))

    def _batch_at(self, epoch: Array, batch: int) -> Windows:
        # Padding, leads and missing outputs hold nothing to learn, so batches count real samples.
        passed = jnp.cumsum(self.windows.fitted.any(axis=2).ravel())
        place = jnp.searchsorted(passed, epoch % -(-passed[-1] // batch) * batch + 1)
        window, first = jnp.divmod(place, self.windows.length)
        length = min(batch + _LEAD, self.windows.length)
        start = jnp.clip(first + batch - length, 0, self.windows.length - length)
        part = jax.tree.map(
            lambda a: lax.dynamic_slice_in_dim(a[window], start, length)[None], self.windows
        )
        offset = (start + jnp.arange(length) - first)[None, :, None]
        return part.replace(fitted=part.fitted & (offset >= 0) & (offset < batch))


def weight_problem(
    network: Network, u: Any, y: Any, *, batch: int | None = None, series_parallel: bool = False
) -> WeightProblem:
    """A problem for `jaxevo.sweep` or `jaxevo.run`. Each run starts at random within +-0.5."""
    windows, zeros = windows_of(network, paired(u, y), series_parallel), np.zeros(network.size)
    problem = WeightProblem.around(network, windows, zeros, _STEP, batch)
    return problem.replace(space=problem.space.replace(region=Box(zeros - 0.5, zeros + 0.5)))
