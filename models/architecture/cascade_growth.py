"""Cascade correlation with dynamic neurons (Obuchowicz 2003, section 5.6.2)."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from jax import Array
from jax import numpy as jnp

from jaxevo.checks import whole_number
from jaxevo.engine.contracts import Problem
from jaxevo.engine.cores import on_every_core
from jaxevo.engine.driver import Task
from jaxevo.engine.linear import product
from jaxevo.engine.population import Evaluation
from jaxevo.engine.single_run import finished
from jaxevo.engine.space import Number, Space, static
from jaxevo.models.architecture.bench import bench_for
from jaxevo.models.model import Model
from jaxevo.models.networks import Cascade, DynamicNeuron
from jaxevo.models.networks.rollouts import lane_outputs
from jaxevo.models.networks.simulation import Simulator
from jaxevo.models.training.evolving import EXPLORER
from jaxevo.models.training.windows import Windows
from jaxevo.models.training.workshop import Candidate

_EPOCHS, _STEP, _ITERATIONS = 20, 0.15, 60


class Correlation(Problem):
    """Psi of eq. 5.41: how a new neuron's output covaries with the network's errors.

    Attributes:
        errors: Centred, and 0 where they are unknown.
    """

    signals: Number
    errors: Number
    neuron: DynamicNeuron = static()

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
    seen = int(np.argmax(windows.fitted[: candidate.seen].sum(axis=(1, 2))))
    # One shape of neuron, with zeros for the signals that it lacks, serves every place.
    neuron = DynamicNeuron(inputs=host.inputs + host.units, order=host.order)
    params, signals = (
        host.unflatten(fit.weights.copy()),
        np.pad(windows.u[seen], ((0, 0), (0, host.units))),
    )
    for i in range(old.units):
        own = {name: params[name.replace("output", f"unit{i}")] for name in neuron.blocks()}
        own["output_weights"] = np.pad(own["output_weights"], ((0, host.units - i), (0, 0)))
        simulator = Simulator(neuron, neuron.per_weight(own))
        signals[:, host.inputs + i] = simulator.run(np.zeros(host.order), signals)[:, 0]

    known = windows.fitted[seen]
    errors = (
        windows.y[seen] - candidate.simulator().run(fit.states[seen], windows.u[seen])
    ) * known
    errors = (errors - errors.sum(axis=0) / np.maximum(known.sum(axis=0), 1)) * known
    space = Space(neuron.random_weights(1, seed)[0], step=_STEP, maximize=True)
    problem = Correlation(space, None, signals, errors, neuron)
    best = np.nan_to_num(finished(Task.of(EXPLORER, problem, _EPOCHS), seed).result.best_x)
    for name, values in neuron.unflatten(best).items():
        place = params[name.replace("output", f"unit{old.units}")]
        place[:] = values[: len(place)]

    new = old.clone(units=old.units + 1)
    is_free = new.per_weight({name: refine or name.startswith("output") for name in new.blocks()})
    weights = host.per_weight(params)[new.places_in(host)]
    grown = Candidate.of(
        candidate.family, new, host, weights, 1.0 * is_free, new.prior()[0], fit.state_spread
    )
    grown = replace(grown, fit=grown.fit.replace(states=fit.states), line=candidate.line)
    return grown.tuned(whitening=fit.whitening, decay=fit.decay)


def grow_cascade(
    u: Any,
    y: Any,
    units: int = 3,
    *,
    order: int = 2,
    validation: tuple[Any, Any] | None = None,
    refine: bool = False,
    starts: int = 4,
    seed: int = 0,
) -> list[Model]:
    """A cascade network with 0, 1, ..., `units` hidden neurons, on the data as they are.

    A population of candidates evolves to correlate with the error, and the best joins the network.
    The output neurons are then trained again; with `refine`, so are all the others. Of `starts`
    growths, the one that ends best on the `validation` data, or the last quarter, is returned.
    """
    random = np.random.default_rng(whole_number("seed", seed, 0, 2**63))
    with bench_for(functools.partial(Cascade, units=units, order=order), u, y, validation) as (
        bench,
        host,
    ):
        firsts = [
            Candidate.around_zero(
                "cascade", host.clone(units=0), host, None, random, state_spread=0.0
            )
            for _ in range(whole_number("starts", starts))
        ]
        train = functools.partial(bench.shop.train, iterations=_ITERATIONS)
        grown = grow(firsts, train, bench.shop.windows, random, refine)
    best = int(np.argmin([candidate.error for candidate in grown[-starts:]]))
    return [bench.model(stage.network, stage.weights) for stage in grown[best::starts]]
