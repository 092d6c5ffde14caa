"""`train`: one network, many starts, and any method."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np

from jaxevo.algorithms import ALGORITHMS
from jaxevo.checks import real_number, real_numbers, whole_number
from jaxevo.engine.backend import host_device
from jaxevo.engine.contracts import as_arrays
from jaxevo.engine.cores import in_float64_on_cpu, on_every_core, without_lapack_threads
from jaxevo.engine.loops import compiled
from jaxevo.errors import look_up, unknown_name
from jaxevo.models.data.records import MOST_SAMPLES, Records, paired
from jaxevo.models.model import Model, provenance
from jaxevo.models.networks.network import Network
from jaxevo.models.training import gradients
from jaxevo.models.training.evolving import EXPLORER, evolve
from jaxevo.models.training.marquardt import Fit, compiled_improve
from jaxevo.models.training.problem import errors_on_every_core, windows_of
from jaxevo.models.training.windows import Windows
from jaxevo.sweeps.builders import make_algorithm

Outcome = tuple[Any, Any]
_EXPLORING_EPOCHS, _EXPLORING_STEP, _EXPLORERS_FOR_A_START = 30, 0.1, 2


@dataclass(frozen=True)
class Job:
    """What a method is given."""

    network: Network
    data: Records
    series_parallel: bool
    weights: np.ndarray
    random: np.random.Generator

    def windows(self, **options: Any) -> Windows:
        return windows_of(self.network, self.data, self.series_parallel, **options)


@dataclass(frozen=True)
class Training:
    """The result of `train`.

    Attributes:
        weights: A row for each start.
        errors: Their mean squared errors on the training data.
        history: For each start, that error at each epoch.
        model: The best start, as a model.
    """

    weights: np.ndarray
    errors: np.ndarray
    history: np.ndarray
    model: Model


def train(
    network: Network,
    u: Any,
    y: Any,
    method: Any = "hybrid",
    *,
    starts: int = 8,
    weights: Any = None,
    series_parallel: bool = False,
    seed: int = 0,
    **settings: Any,
) -> Training:
    """Fits one network from the zero state, to the data as they are: no scaling, no validation.

    Args:
        network: The architecture.
        u: The inputs, a sample in each row; or a list with such an array for each experiment.
        y: The outputs. NaN marks a missing one.
        method: A name in `METHODS`, or any algorithm of the engine, by name or as an object.
        starts: How many independent starts to train.
        weights: A row of initial weights for each start, in place of random ones.
        series_parallel: Whether the network's feedback takes the measured outputs.
        seed: Draws the starts and the searches.
        **settings: `epochs`, and the method's or the algorithm's own.
    """
    random = np.random.default_rng(whole_number("seed", seed, 0))
    if weights is None:
        weights = network.random_weights(whole_number("starts", starts, 1, 10**6), random)
    weights = np.atleast_2d(real_numbers("weights", weights))
    network.check_weights(weights.shape[1:])
    if "epochs" in settings:
        settings["epochs"] = whole_number("epochs", settings["epochs"], 1, 10**7)
    job = Job(network, paired(u, y), series_parallel, weights, random)
    if (
        isinstance(method, str)
        and look_up("method", method, METHODS | ALGORITHMS) in METHODS.values()
    ):
        takes = list(inspect.signature(METHODS[method]).parameters)[1:]
        for name in settings.keys() - takes:
            raise unknown_name("setting", name, takes)
        outcome = METHODS[method](job, **settings)
    else:
        outcome = _by_the_engine(job, method, **settings)
    weights, history = (np.asarray(part, float) for part in outcome)
    errors = errors_on_every_core(network, weights, job.windows()).astype(float)
    best = weights[np.argmin(np.nan_to_num(errors, nan=np.inf))]
    model = Model.of(network, best, job.data, series_parallel, flat=np.ndim(y) == 1)
    if method in ("hybrid", "levenberg-marquardt"):
        model = replace(model, produced_by=provenance({}, host_device()))
    return Training(weights, errors, history, model)


def _by_the_engine(
    job: Job, source: Any, epochs: int = 1000, batch: int | None = None, **settings: Any
) -> Outcome:
    algorithm = make_algorithm(source, settings)
    return evolve(
        job.network, job.windows(), job.weights, 0.05, algorithm, epochs, job.random, batch
    )


def hybrid(job: Job, epochs: int = 150, decay: float = 0.01) -> Outcome:
    """Populations explore by ESSS-FDM, and Levenberg-Marquardt finishes the better half."""
    count, windows = len(job.weights), job.windows()
    more = job.network.random_weights(count * (_EXPLORERS_FOR_A_START - 1), job.random)
    first = jax.tree.map(lambda a: a[:1], windows)
    found, history = evolve(
        job.network,
        first,
        np.vstack([job.weights, more]),
        _EXPLORING_STEP,
        EXPLORER,
        _EXPLORING_EPOCHS,
        job.random,
    )
    best = found[np.argsort(history.min(axis=1))[:count]].astype(float)
    return levenberg_marquardt(replace(job, weights=best), epochs, decay)


def levenberg_marquardt(job: Job, epochs: int = 150, decay: float = 0.01) -> Outcome:
    """Damped Gauss-Newton steps. `decay` weighs a prior that keeps the weights small."""
    network, decay = job.network, real_number("decay", decay, 0)

    def one(weights: np.ndarray) -> Outcome:
        fit, history = Fit.start(network, len(windows), weights, 1, decay, 0, centre), list[float]()
        while len(history) < epochs and not fit.converged:
            fit = jax.device_get(compiled_improve(network, windows, len(windows), fit, 1))
            history.append(fit.error)
        return fit.weights, np.pad(history, (0, epochs - len(history)), "edge")

    with in_float64_on_cpu(), without_lapack_threads():
        windows, centre = jax.device_put(job.windows()), network.prior()[0]
        return tuple(zip(*on_every_core(one, job.weights), strict=True))  # type: ignore[return-value]


def backprop(job: Job, epochs: int = 1000, rate: float = 0.01, momentum: float = 0.0) -> Outcome:
    """Steps of `rate` times the gradient of half the sum of squared errors."""
    rates = real_number("rate", rate, 0), real_number("momentum", momentum, 0, 1)
    return edbp(job, epochs, optimizer=gradients.optimizer("sgd", *rates))


def adaptive_backprop(job: Job, epochs: int = 1000, rate: float = 0.01) -> Outcome:
    """Back-propagation whose rate follows its success."""
    arrays = as_arrays((real_number("rate", rate, 0), job.weights, job.windows()))
    return compiled(0, 1)(gradients.descend_adaptively)(job.network, epochs, *arrays)


def edbp(job: Job, epochs: int = 1000, rate: float = 0.01, optimizer: Any = None) -> Outcome:
    """Back-propagation through the filters, with any `optimizer` of optax; by default Adam."""
    optimizer = optimizer or gradients.optimizer("adam", real_number("rate", rate, 0))
    arrays = as_arrays((job.weights, job.windows()))
    return compiled(0, 1, 2)(gradients.descend)(job.network, epochs, optimizer, *arrays)


def edbp_online(job: Job, epochs: int = 1, rate: float = 0.01, optimizer: Any = None) -> Outcome:
    """A step after every sample, by default down the plain gradient. An epoch is one pass."""
    optimizer = optimizer or gradients.optimizer("sgd", real_number("rate", rate, 0))
    arrays = as_arrays((job.weights, job.windows(longest=MOST_SAMPLES)))
    return compiled(0, 1, 2)(gradients.descend_online)(job.network, epochs, optimizer, *arrays)


METHODS: dict[str, Callable[..., Outcome]] = {
    method.__name__.replace("_", "-"): method  # type: ignore[misc]
    for method in (hybrid, levenberg_marquardt, backprop, adaptive_backprop, edbp, edbp_online)
}
