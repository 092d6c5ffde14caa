"""`design_dgnn`: the method of Ferariu and Marcu (2002), whole."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxevo.analysis.fronts import pareto_ranks
from jaxevo.checks import whole_number
from jaxevo.engine.pareto import MOST_POINTS
from jaxevo.engine.space import Box
from jaxevo.errors import UsageError, look_up
from jaxevo.models.architecture.dgnn_genome import OBJECTIVES, Genome, generations, two_islands
from jaxevo.models.architecture.local_search import LOCAL_SEARCHES, search_locally
from jaxevo.models.data.conversion import Conversion, with_last_outputs
from jaxevo.models.data.excitation import check_information
from jaxevo.models.data.records import Records, paired
from jaxevo.models.data.timing import filled
from jaxevo.models.dynamics import Dynamics
from jaxevo.models.model import Model, provenance
from jaxevo.models.networks import DGNN, Ensemble
from jaxevo.models.networks.dgnn import EITHER
from jaxevo.models.training.windows import Windows
from jaxevo.progress import progress_bar

# The paper's ranges. Poles are in the stable form of `Filter`, where 2 already means 0.96.
_RANGES = {"centres": 1.25, "widths": 1.25, "poles": 2.0}
_WIDEST, _LEAD = 5.0, 128


@dataclass(frozen=True)
class DgnnDesign:
    """The result of `design_dgnn`.

    Attributes:
        fronts: For each output, the networks of all generations that no other beats in all six
            objectives, the most accurate first. `error` is the sum of squared one-step errors on
            the standardised training data, and `chosen` marks the paper's choice.
    """

    fronts: dict[str, pd.DataFrame]
    data: Records
    about: dict[str, Any]

    def model(self, points: Sequence[int] | None = None) -> Model:
        """One row of each front, by default the chosen ones, joined into a model of all outputs.

        Its `predict` feeds the networks the measured outputs, as they were trained.
        """
        fronts = list(self.fronts.values())
        points = [int(front.chosen.idxmax()) for front in fronts] if points is None else points
        if len(points) != len(fronts):
            raise UsageError(f"points needs a row of each of the {len(fronts)} fronts.")
        rows = [
            f.iloc[whole_number("points", p, 0, len(f) - 1)]
            for f, p in zip(fronts, points, strict=True)
        ]
        network = Ensemble.in_series_parallel([row.network for row in rows])
        weights, conversion = (
            np.concatenate([row.weights for row in rows]),
            Conversion.standardising(self.data),
        )
        u, y = zip(*map(conversion.for_network, self.data.records), strict=True)
        # As in training, the first sample only supplies the outputs that the second one needs.
        measured = [with_last_outputs(*pair)[1:] for pair in zip(u, y, strict=True)]
        dynamics = Dynamics.bare(network, weights, conversion)
        dynamics = dynamics.learnt_from(
            measured, [own[1:] for own in y], [dynamics.start.mean] * len(u)
        )
        names, flat = (tuple(self.data.inputs), tuple(self.data.outputs)), len(rows) == 1
        dynamics = replace(dynamics, series_parallel=True)
        return Model(
            dynamics,
            "dgnn",
            *names,
            self.data.sample_time,
            flat,
            produced_by=provenance(self.about),
        )


def design_dgnn(
    u: Any,
    y: Any,
    *,
    neurons: int = 3,
    pop_size: int = 100,
    generations: int = 60,
    local_search: str = "salomon",
    iterations: int = 30,
    candidates: int = 32,
    interval: int = 20,
    final_iterations: int = 1000,
    seed: int = 0,
    progress: bool | None = None,
) -> DgnnDesign:
    """Evolves a network for each output, from the inputs and all outputs one sample earlier.

    The paper's setting is `pop_size=500, generations=300, iterations=75, candidates=75`. The
    networks are trained one step ahead; `identify(family="dgnn")` trains them in free run.

    Args:
        u: The inputs, as for `identify`.
        y: The outputs.
        neurons: The most hidden neurons (n).
        pop_size: The individuals of both subpopulations together (N_ind).
        generations: MAX_GEN.
        local_search: "salomon" or "genetic".
        iterations: Of the local search, for each offspring (NO_ITER).
        candidates: In each of those iterations (N_off).
        interval: The generations between migrations (NO_MIGR).
        final_iterations: Of Salomon's search, for the front at the end.
        seed: The same seed gives the same design.
        progress: Whether to show a bar.
    """
    look_up("local search", local_search, LOCAL_SEARCHES)
    counts = {
        "neurons": neurons,
        "iterations": iterations,
        "interval": interval,
        "generations": generations,
    }
    about: dict[str, Any] = {name: whole_number(name, value) for name, value in counts.items()}
    about |= {
        "pop_size": whole_number("pop_size", pop_size, 4, MOST_POINTS),
        "candidates": whole_number("candidates", candidates, 2, 10**5),
        "final_iterations": whole_number("final_iterations", final_iterations),
        "local_search": local_search,
        "seed": whole_number("seed", seed, 0, 2**63),
    }
    check_information(data := paired(u, y))
    pairs = [Conversion.standardising(data).for_network(record) for record in data.records]
    pairs = [(with_last_outputs(own_u, filled(own_y))[1:], own_y[1:]) for own_u, own_y in pairs]
    host = DGNN(inputs=pairs[0][0].shape[1], kinds=(EITHER,) * about["neurons"])
    random, fronts = np.random.default_rng(seed), {}
    with progress_bar(len(data.outputs) * (generations + 1), progress, "Generations") as move_bar:
        for i, name in enumerate(data.outputs):
            windows = Windows.of([(own_u, own_y[:, [i]]) for own_u, own_y in pairs], lead=_LEAD)
            fronts[name] = _design_one(host, windows, about, random, move_bar)
    return DgnnDesign(fronts, data, about)


def _design_one(
    host: DGNN, windows: Windows, about: dict[str, Any], random: np.random.Generator, move_bar: Any
) -> pd.DataFrame:
    reach = host.per_weight({n: _RANGES.get(n.rpartition("_")[2], _WIDEST) for n in host.blocks()})
    limits = Box(-reach, reach)

    def improve(name: str, iterations: int, x: Genome, active: np.ndarray) -> tuple[Any, Any]:
        settings = name, about["candidates"], iterations
        weights, errors = search_locally(
            host, windows, limits, *settings, x.genes, active, int(random.integers(2**31))
        )
        return weights, errors * windows.fitted.sum()

    algorithm = two_islands(limits, about["pop_size"], about["interval"])
    local = functools.partial(improve, about["local_search"], about["iterations"])
    # The most accurate network ever seen of each complexity, and the second island's best.
    archive: dict[tuple[float, ...], tuple[float, Genome]] = {}
    favourite: tuple[float, ...] = (np.inf,)
    for latest in itertools.islice(
        generations(host, algorithm, local, int(random.integers(2**31))), about["generations"] + 1
    ):
        for i, (error, *counts) in enumerate(latest.objectives.tolist()):
            if error < archive.get(tuple(counts), (np.inf,))[0]:
                archive[tuple(counts)] = (
                    error,
                    jax.tree.map(lambda a, i=i: a[i].copy(), latest.offspring),
                )
        favourite = min(favourite, tuple(latest.favourite_objectives.tolist()))
        move_bar(1)
    if not archive:
        raise UsageError("No network was stable. Use more individuals or generations.")

    table = pd.DataFrame(
        [(error, *counts) for counts, (error, _) in archive.items()], columns=OBJECTIVES
    )
    table["genome"] = pd.Series([genome for _, genome in archive.values()], dtype=object)
    table = _non_dominated(table)
    x = jax.tree.map(lambda *rows: np.stack(rows), *table.pop("genome"))
    active = np.asarray(jax.vmap(Genome.active)(x))
    weights, table["error"] = improve("salomon", about["final_iterations"], x, active)
    table["network"] = [
        jax.tree.map(lambda a, i=i: a[i], x).network(host) for i in range(len(table))
    ]
    table["weights"] = [row[mask].astype(float) for row, mask in zip(weights, active, strict=True)]
    table = _non_dominated(table).astype(dict.fromkeys(OBJECTIVES[1:], int))
    # Final training may let a simpler network overtake the favourite.
    is_no_larger = (
        table[list(OBJECTIVES[1:])].to_numpy() <= np.array(favourite[1:] or np.inf)
    ).all(axis=1)
    return table.assign(chosen=table.index == is_no_larger.argmax())


def _non_dominated(table: pd.DataFrame) -> pd.DataFrame:
    is_kept = pareto_ranks(table[list(OBJECTIVES)]) == 0
    return table[is_kept].sort_values("error", ignore_index=True)
