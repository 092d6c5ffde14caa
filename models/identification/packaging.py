"""From a finalist to a model that stands alone."""

from typing import Any

import numpy as np

from jaxevo.models.data.records import Records
from jaxevo.models.dynamics import Dynamics
from jaxevo.models.identification.finals import Finalist
from jaxevo.models.identification.linear_stage import Stage
from jaxevo.models.model import Model, Validation, provenance
from jaxevo.models.networks import Ensemble
from jaxevo.models.training.workshop import Candidate

_LEARNT_SAMPLES = 50_000


def model_of(
    finalist: Finalist, stage: Stage, data: Records, flat: bool, about: dict[str, Any]
) -> Model:
    members, pairs = finalist.members, stage.pairs
    networks = [member.network for member in members]
    network = networks[0] if len(members) == 1 else Ensemble.average(networks)
    weights = np.concatenate([member.weights for member in members])

    count = min(members[0].seen, stage.shop.windows_for(_LEARNT_SAMPLES))
    spans = stage.spans[:count]
    u, y = ([pairs[record][i][start:stop] for record, start, stop in spans] for i in (0, 1))
    x = np.hstack([_own_states(member)[:count] for member in members])
    dynamics = Dynamics.bare(network, weights, stage.conversion).learnt_from(u, y, list(x))

    rmse = np.sqrt(np.nanmean(finalist.errors**2, axis=0)) * stage.conversion.y_scale
    family = members[0].family if len(members) == 1 else "average"
    counts = len(finalist.errors), sum(map(len, stage.records))
    validation = Validation(rmse, *counts, float(np.sqrt(finalist.risk)))
    step = data.sample_time and data.sample_time * stage.conversion.decimation
    names = tuple(data.inputs), tuple(data.outputs)
    return Model(
        dynamics, family, *names, step, flat, validation, tuple(data.notes), provenance(about)
    )


def _own_states(candidate: Candidate) -> np.ndarray:
    return candidate.fit.states[:, candidate.network.states_in(candidate.host)]
