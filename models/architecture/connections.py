"""Direct encoding: a bit for each connection (Obuchowicz 2003, sections 5.5.2 and 5.6.1.1)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jax import Array
from jax import numpy as jnp

from jaxevo.checks import real_number, whole_number
from jaxevo.engine.contracts import Problem, as_arrays
from jaxevo.engine.driver import Task
from jaxevo.engine.loops import compiled
from jaxevo.engine.population import Evaluation
from jaxevo.engine.single_run import finished
from jaxevo.engine.space import Number, Space, static
from jaxevo.models.data.records import paired
from jaxevo.models.model import Model
from jaxevo.models.networks import Network
from jaxevo.models.training import gradients
from jaxevo.models.training.problem import windows_of
from jaxevo.models.training.windows import Windows
from jaxevo.sweeps.builders import make_algorithm
from jaxevo.tags import stored_as


def compression_index(kept: Any) -> float:
    """The percentage of the connections, or of the weights, that remain (eq. 5.34)."""
    return 100 * np.count_nonzero(kept) / np.size(kept)


@stored_as("ConnectionProblem", "windows starts tolerance time_weight network learning")
class ConnectionProblem(Problem):
    """The number of connections, plus `time_weight` times the share of the epochs that learning
    takes (eq. 5.35). A network that never learns costs more than any that does.

    Attributes:
        starts: The same initial weights for every individual, a row for each restart.
        tolerance: The mean squared error at which a network has learnt.
    """

    windows: Windows
    starts: Number
    tolerance: Number
    time_weight: Number
    network: Network = static()
    learning: tuple[int, Any] = static()

    def trained(self, x: Array) -> tuple[Array, Array]:
        """For each bit string and restart, the last weights and the error at every epoch."""
        free = jnp.repeat(x, len(self.starts), axis=0)
        first = jnp.tile(self.starts, (len(x), 1)) * free
        both = gradients.descend(self.network, *self.learning, first, self.windows, free)
        return tuple(part.reshape(len(x), len(self.starts), -1) for part in both)  # type: ignore[return-value]

    def evaluate(self, x: Array, epoch: Array, key: Array) -> Evaluation:
        errors = jnp.nan_to_num(self.trained(x)[1], nan=np.inf)
        shares = jnp.where(
            errors[..., -1] <= self.tolerance, jnp.mean(errors > self.tolerance, -1), np.inf
        )
        learnt = jnp.sum(x, axis=1) + self.time_weight * jnp.min(shares, axis=1)
        failed = (
            x.shape[1] + self.time_weight + jnp.log1p(jnp.min(errors[..., -1], 1) / self.tolerance)
        )
        return Evaluation(jnp.where(jnp.isfinite(learnt), learnt, failed))


def connection_problem(
    network: Network,
    u: Any,
    y: Any,
    tolerance: float,
    *,
    time_weight: float = 0.5,
    learning_epochs: int = 150,
    rate: float = 0.15,
    restarts: int = 4,
    seed: int = 0,
) -> ConnectionProblem:
    """A problem over bit strings for `sga`, `gesa` or `annealing`. Biases count as connections.

    Every evaluation trains the masked network by back-propagation with Adam at that `rate`, until
    its mean squared error is within `tolerance`.
    """
    optimizer = gradients.optimizer("adam", real_number("rate", rate, 0), 0.9, 0.9)
    return ConnectionProblem(
        Space(np.ones(network.size, bool)),
        None,
        windows_of(network, paired(u, y)),
        network.random_weights(whole_number("restarts", restarts), whole_number("seed", seed, 0)),
        real_number("tolerance", tolerance, 1e-30),
        real_number("time_weight", time_weight, 0),
        network,
        (whole_number("learning_epochs", learning_epochs), optimizer),
    )


@dataclass(frozen=True)
class Connections:
    """The result of `select_connections`: which are `kept`, and the network trained with those."""

    kept: np.ndarray
    has_learnt: bool
    model: Model

    @property
    def compression_index(self) -> float:
        return compression_index(self.kept)


def select_connections(
    network: Network,
    u: Any,
    y: Any,
    tolerance: float,
    algorithm: Any = None,
    *,
    epochs: int = 300,
    seed: int = 0,
    **settings: Any,
) -> Connections:
    """The fewest connections with which `network` learns the data to a mean squared `tolerance`.

    `algorithm` is by default sixteen chains of annealing. `settings` go to `connection_problem`.
    """
    problem = connection_problem(network, u, y, tolerance, seed=seed, **settings)
    defaults = {
        "pop_size": 16,
        "temperature": 1.5,
        "cooling": 0.1 ** (1 / whole_number("epochs", epochs)),
    }
    searcher = make_algorithm(algorithm or "annealing", {} if algorithm else defaults)
    kept = np.asarray(finished(Task.of(searcher, problem, epochs), seed).result.best_x)
    weights, errors = (np.asarray(part[0]) for part in _trained(as_arrays(problem), kept[None]))
    best = int(np.argmin(np.nan_to_num(errors[:, -1], nan=np.inf)))
    model = Model.of(network, weights[best], paired(u, y), False, np.ndim(y) == 1)
    return Connections(kept, bool(errors[best, -1] <= tolerance), model)


_trained = compiled()(ConnectionProblem.trained)
