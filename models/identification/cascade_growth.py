"""Cascade correlation with dynamic neurons (Obuchowicz 2003, section 5.6.2)."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from jax import Array
from jax import numpy as jnp

from jaxevo.engine import driver
from jaxevo.engine.contracts import Problem
from jaxevo.engine.cores import on_every_core
from jaxevo.engine.linear import product
from jaxevo.engine.population import Evaluation
from jaxevo.engine.space import Space, static
from jaxevo.models.identification.workshop import Candidate
from jaxevo.models.networks import Cascade, DynamicNeuron
from jaxevo.models.networks.rollouts import lane_outputs
from jaxevo.models.networks.simulation import Simulator
from jaxevo.models.training.evolving import EXPLORER
from jaxevo.models.training.windows import Windows

_EPOCHS, _STEP = 20, 0.15


class Correlation(Problem):
    """Psi of eq. 5.41: how a new neuron's output covaries with the network's errors.

    Attributes:
        errors: Centred, and 0 where they are unknown.
    """

    neuron: DynamicNeuron = static()
    signals: Array
    errors: Array

    def evaluate(self, x: Array, epoch: Array, key: Array) -> Evaluation:
        cells = self.neuron.cell(x)
        outputs = lane_outputs(cells, cells.rest(), self.signals, len(x))[:, 0]
        return Evaluation(jnp.abs(product(self.errors.T, outputs)).sum(axis=0))


def grow(
    firsts: Sequence[Candidate],
    train: Callable[[Sequence[Candidate]], list[Candidate]],
    windows: Windows,
    random: np.random.Generator,
    refine: bool,
) -> list[Candidate]:
    """Every stage of growing networks without hidden neurons up to their host's size.

    The book freezes a neuron once it is in place. With `refine`, all weights train on.
    """
    stages = [train(firsts)]
    for _ in range(firsts[0].host.units):  # type: ignore[attr-defined]
        jobs = zip(stages[-1], random.integers(2**31, size=len(firsts)).tolist(), strict=True)
        stages.append(
            train(list(on_every_core(lambda job: _with_unit(*job, windows, refine), jobs)))
        )
    return [candidate for stage in stages for candidate in stage]


def _with_unit(candidate: Candidate, seed: int, windows: Windows, refine: bool) -> Candidate:
    old, host, fit = candidate.network, candidate.host, candidate.fit
    assert isinstance(old, Cascade)
    assert isinstance(host, Cascade)
    # One shape of neuron, with zeros for the signals that it lacks, serves every place.
    neuron = DynamicNeuron(inputs=host.inputs + host.units, order=host.order)
    params, signals = (
        host.unflatten(fit.weights.copy()),
        np.pad(windows.u[0], ((0, 0), (0, host.units))),
    )
    for i in range(old.units):
        own = {name: params[name.replace("output", f"unit{i}")] for name in neuron.blocks()}
        own["output_weights"] = np.pad(own["output_weights"], ((0, host.units - i), (0, 0)))
        simulator = Simulator(neuron, neuron.per_weight(own))
        signals[:, host.inputs + i] = simulator.run(np.zeros(host.order), signals)[:, 0]

    known = windows.fitted[0]
    errors = replace(candidate, seen=1).residuals(windows)[0] * known
    errors = (errors - errors.sum(axis=0) / np.maximum(known.sum(axis=0), 1)) * known
    space = Space(neuron.random_weights(1, seed)[0], step=_STEP, maximize=True)
    problem = Correlation(space, None, neuron, signals, errors)
    best = np.nan_to_num(driver.run(EXPLORER, problem, seed, epochs=_EPOCHS).result.best_x)
    for name, values in neuron.unflatten(best).items():
        place = params[name.replace("output", f"unit{old.units}")]
        place[:] = values[: len(place)]

    new = old.clone(units=old.units + 1)
    is_free = new.per_weight({name: refine or name.startswith("output") for name in new.blocks()})
    weights = host.per_weight(params)[new.places_in(host)]
    grown = Candidate.of(
        candidate.family, new, host, weights, 1.0 * is_free, new.prior()[0], fit.state_spread
    )
    grown = replace(grown, fit=grown.fit.replace(states=fit.states))
    return grown.tuned(whitening=fit.whitening, decay=fit.decay)
