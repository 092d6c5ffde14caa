"""Fitting a model's weights to more data."""

from dataclasses import replace

import numpy as np

from jaxevo.engine.cores import in_float64_on_cpu, without_lapack_threads
from jaxevo.models.data.records import Records
from jaxevo.models.model import Model
from jaxevo.models.training.windows import Windows, cuts
from jaxevo.models.training.workshop import Candidate, Workshop

_ITERATIONS, _MOST_SAMPLES = 40, 20_000


def refitted(model: Model, data: Records) -> Model:
    """The same structure, with weights that stay near their own where the data are silent."""
    dynamics, network, weights = model.dynamics, model.network, model.weights
    pairs = [dynamics.conversion.for_network(record) for record in data.records]
    paths = [
        dynamics.simulator.trace(dynamics.first_state(r).x, u)[0]
        for r, (u, _) in zip(data.records, pairs, strict=True)
    ]
    spans = cuts([len(u) for u, _ in pairs])
    states = np.nan_to_num([paths[record][start] for record, start, _ in spans])
    start = Candidate.of(model.family, network, network, weights, weights != 0, weights, 10.0)
    with in_float64_on_cpu(), without_lapack_threads():
        shop = Workshop(Windows.of(pairs), lambda *_: None)
        count = shop.windows_for(_MOST_SAMPLES)
        (done,) = shop.train(
            [replace(start, fit=start.fit.replace(states=states))], _ITERATIONS, count
        )
    if not np.isfinite(done.fit.error):
        return model
    u, y = ([pairs[record][i][a:b] for record, a, b in spans[:count]] for i in (0, 1))
    dynamics = replace(dynamics, weights=done.weights).learnt_from(
        u, y, list(done.fit.states[:count])
    )
    return replace(model, dynamics=dynamics, validation=None, alternatives=())
