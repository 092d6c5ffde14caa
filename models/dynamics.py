"""A fitted network in a plant's units, acting on one record."""

import functools
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from jaxevo.checks import whole_number
from jaxevo.models.autoregression import Autoregression
from jaxevo.models.data.conversion import Conversion, delayed, with_last_outputs
from jaxevo.models.data.timing import Record
from jaxevo.models.initial_state import StatePrior
from jaxevo.models.networks.network import Network
from jaxevo.models.networks.simulation import Simulator

LONGEST_HORIZON, _SETTLING = 10_000, 4096


class State(NamedTuple):
    """A model between two samples: the network's state, and the inputs in their dead time."""

    x: np.ndarray
    waiting: np.ndarray


@dataclass(frozen=True, eq=False)
class Dynamics:
    """All the numbers of a model.

    Attributes:
        start: What is known of the first state.
        disturbance: How the free run's errors persist, which is what lets predictions beat it.
        series_parallel: Whether predictions feed measured outputs to the network instead.
    """

    network: Network
    weights: np.ndarray
    conversion: Conversion
    start: StatePrior
    disturbance: Autoregression
    series_parallel: bool = False

    @classmethod
    def bare(cls, network: Network, weights: Any, conversion: Conversion | None = None) -> Self:
        """A network that starts at zero, with nothing known of its errors."""
        inputs, outputs = network.inputs, network.outputs
        return cls(
            network,
            np.asarray(weights, float),
            conversion or Conversion.identity(inputs, outputs),
            StatePrior.at_zero(network.state_size, inputs, outputs),
            Autoregression(np.zeros((0, outputs, outputs))),
        )

    @functools.cached_property
    def simulator(self) -> Simulator:
        return Simulator(self.network, self.weights)

    def outputs(self, record: Record, warmup: int, horizon: int | None = None) -> np.ndarray:
        """At each source row of `record`, the free run or the prediction `horizon` samples ahead.

        The outputs of the first `warmup` rows fix the initial state.
        """
        if horizon is not None:
            horizon = whole_number("horizon", horizon, 1, LONGEST_HORIZON)
        record, u, y, x = self._begun(record, whole_number("warmup", warmup, 0))
        if horizon and self.series_parallel:
            states = self.simulator.trace(x, with_last_outputs(u, y))[0]
            result = self._series_parallel(states, u, y, horizon)
        else:
            result = self.simulator.run(x, u)
            if horizon:
                result = result + self.disturbance.adapting_forecast(y - result, horizon)
        return record.at_rows(self.conversion.plant_outputs(result))

    def _series_parallel(self, x: np.ndarray, u: np.ndarray, y: np.ndarray, horizon: int) -> Any:
        # The fed-back outputs are the last states, so measuring them corrects just those.
        measured, fed = with_last_outputs(u, y)[:, u.shape[1] :], np.s_[:-1, -y.shape[1] :]
        x[fed] = np.where(np.isnan(measured), x[fed], measured)
        early = self.simulator.run(x[0], u[: horizon - 1])
        if horizon > len(u):
            return early
        return np.vstack([early, self.simulator.ahead(x[: len(u) - horizon + 1], u, horizon)])

    def _begun(self, record: Record, warmup: int) -> tuple[Record, np.ndarray, np.ndarray, Any]:
        record = record.decimated(self.conversion.decimation, filter_outputs=False)
        u, y = self.conversion.for_network(record)
        seen = int(record.places[min(warmup, len(record.places)) - 1]) + 1 if warmup else 0
        return record, u, y, self.start.estimate(self.simulator, u, y[:seen])

    def first_state(self, record: Record) -> State:
        record, _, _, x = self._begun(record, len(record.rows))
        first = self.conversion.scaled_inputs(record.u[:1])
        return State(x, np.repeat(first, self.conversion.delays.max(), axis=0))

    def step(self, state: State, u: np.ndarray, measured: np.ndarray | None) -> tuple[State, Any]:
        conversion = self.conversion
        newest_first = np.vstack([conversion.scaled_inputs(u), state.waiting])
        x, y = self.simulator.step(state.x, newest_first[conversion.delays, np.arange(len(u))])
        if measured is not None:
            measured = conversion.scaled_outputs(measured)
            x = np.concatenate([x[: -len(y)], np.where(np.isnan(measured), x[-len(y) :], measured)])
        return State(x, newest_first[:-1]), conversion.plant_outputs(y)

    def advance(self, state: State, u: np.ndarray) -> tuple[State, np.ndarray]:
        """`step` for many samples."""
        held, conversion = len(state.waiting), self.conversion
        rows = np.vstack([state.waiting[::-1], conversion.scaled_inputs(u)])
        x, y = self.simulator.trace(state.x, delayed(rows, conversion.delays)[held:])
        return State(x[-1], rows[::-1][:held]), conversion.plant_outputs(y)

    def linearised(self, u: np.ndarray) -> tuple[np.ndarray, ...]:
        """A, B, C and D where the model comes to rest under `u`, with a state for each delay."""
        conversion, u = self.conversion, self.conversion.scaled_inputs(u)
        x = self.simulator.trace(self.start.expected(u), np.tile(u, (_SETTLING, 1)))[0][-1]
        a, b, c, d = self.simulator.jacobians(x, u)
        for _ in range(5):  # Newton's method, for modes too slow to have settled
            x = x + np.linalg.lstsq(np.eye(len(x)) - a, self.simulator.step(x, u)[0] - x, 1e-9)[0]
            a, b, c, d = self.simulator.jacobians(x, u)
        scale = conversion.y_scale[:, None]
        b, c, d = b * conversion.u_gain, scale * c, scale * d * conversion.u_gain
        for i in np.repeat(np.arange(len(u)), conversion.delays):
            # One more state holds input i for a sample.
            is_own = np.arange(len(u)) == i
            a = np.block([[a, b[:, [i]]], [np.zeros((1, len(a) + 1))]])
            b, c, d = np.vstack([b * ~is_own, is_own]), np.hstack([c, d[:, [i]]]), d * ~is_own
        return a, b, c, d

    def learnt_from(self, u: list[np.ndarray], y: list[np.ndarray], x: list[np.ndarray]) -> Self:
        """With the start and the disturbance that these scaled signals show, from states `x`."""
        traces = [self.simulator.trace(*pair) for pair in zip(x, u, strict=True)]
        errors = [own - outputs for own, (_, outputs) in zip(y, traces, strict=True)]
        noise = np.sqrt(np.nanmean(np.concatenate(errors) ** 2, axis=0))
        inputs = [own[:, : self.network.inputs] for own in u]
        start = StatePrior.of([states[:-1] for states, _ in traces], inputs, noise)
        return replace(self, start=start, disturbance=Autoregression.fit(errors))

    def as_stored(self) -> dict[str, Any]:
        parts = {name: vars(getattr(self, name)) for name in ("conversion", "start", "disturbance")}
        own = {"weights": self.weights, "series_parallel": self.series_parallel}
        return {"network": self.network.as_stored(), **own, **parts}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        network = Network.from_stored(stored["network"])
        if stored["weights"].shape != (network.size,):
            raise ValueError("its weights do not fit its network")
        return cls(
            network,
            stored["weights"],
            Conversion(**stored["conversion"]),
            StatePrior(**stored["start"]),
            Autoregression(**stored["disturbance"]),
            stored["series_parallel"],
        )
