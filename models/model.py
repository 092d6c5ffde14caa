"""The one interface of every family of models."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from jaxevo import __version__
from jaxevo.checks import real_numbers, whole_number
from jaxevo.engine.backend import local_devices
from jaxevo.errors import UsageError
from jaxevo.models import scores, storage
from jaxevo.models.data.columns import position
from jaxevo.models.data.records import (
    Records,
    as_signals,
    at_times_of,
    experiments,
    paired,
    positions_of,
)
from jaxevo.models.dynamics import Dynamics, State
from jaxevo.models.networks import Network

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from scipy.signal import StateSpace

    from jaxevo.models.equations.formulas import Equations

FORMAT_VERSION, WARM_UP = 1, 50


class Validation(NamedTuple):
    """Each output's free-run error on the `held_out` of all the `samples`.

    Models are chosen by `risk`: that error over all outputs, as a share of their deviations,
    together with how far the model strays from the other good ones on new inputs.
    """

    rmse: np.ndarray
    held_out: int
    samples: int
    risk: float


def provenance(settings: dict[str, Any], device: Any = None) -> dict[str, Any]:
    """What made a model: the settings, the versions, and `device` or else the one in use."""
    backend = (device or local_devices()[0]).platform
    return {**settings, "jaxevo": __version__, "jax": jax.__version__, "backend": backend}


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A dynamic model of a plant, in the plant's own units.

    Signals are arrays, Series or DataFrames with a sample in each row, or lists of them with one
    for each experiment. Named columns are matched by name, and a DataFrame's results are labelled.

    Attributes:
        family: The kind of model.
        inputs: The inputs' names.
        outputs: The outputs' names.
        sample_time: The time of one step, if it is known.
        flat: Whether a single output comes as a vector.
        notes: What was noticed in the training data.
        produced_by: Settings and versions.
        alternatives: The linear baseline, then the models of the accuracy-size front.
    """

    dynamics: Dynamics
    family: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    sample_time: float | None = None
    flat: bool = False
    validation: Validation | None = None
    notes: tuple[str, ...] = ()
    produced_by: dict[str, Any] = field(default_factory=dict)
    alternatives: tuple["Model", ...] = ()

    @classmethod
    def of(
        cls, network: Network, weights: Any, data: Records, series_parallel: bool, flat: bool
    ) -> "Model":
        """A network that takes the signals of `data` as they are, and starts at zero."""
        dynamics = replace(Dynamics.bare(network, weights), series_parallel=series_parallel)
        family, names = type(network).__name__.lower(), (tuple(data.inputs), tuple(data.outputs))
        return cls(dynamics, family, *names, data.sample_time, flat, produced_by=provenance({}))

    @property
    def network(self) -> Network:
        return self.dynamics.network

    @property
    def weights(self) -> np.ndarray:
        return self.dynamics.weights

    @property
    def parameter_count(self) -> int:
        return int(np.count_nonzero(self.weights))

    @property
    def delays(self) -> dict[str, int]:
        """Each input's dead time, in samples."""
        return dict(zip(self.inputs, self.dynamics.conversion.delays.tolist(), strict=True))

    @property
    def baseline(self) -> "Model | None":
        """The linear model that was fitted to the same data."""
        return self.alternatives[0] if self.alternatives else None

    @property
    def front(self) -> pd.DataFrame:
        """The alternatives, with their sizes and held-out errors."""
        return scores.front_table(self)

    def among(self, alternatives: Sequence["Model"]) -> "Model":
        return replace(self, alternatives=tuple(alternatives))

    def pick(self, point: int) -> "Model":
        """The alternative in that row of `front`."""
        point = whole_number("point", point, 0, max(len(self.alternatives) - 1, 0))
        return (self.alternatives or (self,))[point].among(self.alternatives)

    def simulate(self, u: Any, y_init: Any = None, *, time: Any = None) -> Any:
        """The free run: the outputs for the inputs `u` alone, a row for each of their rows.

        Args:
            u: The inputs.
            y_init: The first few measured outputs, from which the initial state is estimated.
                Without them the model starts where training found it under such an input.
            time: As in `read_records`.
        """
        return self._respond(u, y_init, None, None, time)

    def predict(
        self, u: Any, y: Any, horizon: int = 1, warmup: int = WARM_UP, *, time: Any = None
    ) -> Any:
        """Each output, predicted from the inputs and the outputs up to `horizon` steps before.

        The first `warmup` outputs also fix the initial state, so those rows are not predictions.
        """
        return self._respond(u, y, warmup, whole_number("horizon", horizon), time)

    def score(
        self,
        u: Any,
        y: Any = None,
        horizons: Sequence[int] = (),
        warmup: int = WARM_UP,
        *,
        time: Any = None,
    ) -> pd.DataFrame:
        """Errors after the warm-up, in free run and at each horizon, beside the linear model's.

        Without `y`, `u` is a table that holds the outputs too.
        """
        return scores.score(self, self._records(u, y, time), np.ravel(horizons).tolist(), warmup)

    def plot(self, u: Any, y: Any = None, warmup: int = WARM_UP, *, time: Any = None) -> "Figure":
        """The free run beside the data, and the correlations of the one-step errors."""
        from jaxevo.models.plots import plot_fit

        return plot_fit(self, self._records(u, y, time), warmup)

    def draw(self) -> "Figure":
        """The network, beside the front of accuracy against size."""
        from jaxevo.models.drawing import draw_model

        return draw_model(self)

    def equations(self, digits: int = 12) -> "Equations":
        """An evolved model's equations, with numbers of so many digits: text, LaTeX and SymPy."""
        from jaxevo.models.equations.formulas import equations_of

        return equations_of(self, digits)

    def export(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Writes the model as a file that runs without jaxevo: NumPy for .py, and C99 for .c."""
        from jaxevo.models.export.writing import export

        export(self, path, overwrite)

    def initial_state(self, u: Any, y_init: Any = None) -> State:
        """The state from which `step` repeats `simulate(u, y_init)`. One row of `u` is enough."""
        (_, data), *_ = self._padded(u, y_init, False)
        return self.dynamics.first_state(data.records[0])

    def step(self, state: State, u: Any, measured: Any = None) -> tuple[State, np.ndarray]:
        """The next state, and the outputs for one sample's inputs.

        A network with output feedback may be given that sample's `measured` outputs, to go on from
        them in place of its own.
        """
        if measured is not None and not self.network.feedback:
            raise UsageError("This model has no output feedback to take measurements. Use predict.")
        if measured is not None:
            measured = np.asarray(measured, float).reshape(len(self.outputs))
        return self.dynamics.step(state, self._one_row(u), measured)

    def linearize(self, u: Any = None) -> "StateSpace":
        """The small-signal model where constant inputs `u`, by default the mean ones, lead."""
        from scipy.signal import StateSpace

        u = self.dynamics.conversion.u_mean if u is None else self._one_row(u)
        return StateSpace(*self.dynamics.linearised(u), dt=self.sample_time or 1)

    def describe(self) -> str:
        return scores.description(self)

    def __repr__(self) -> str:
        return self.describe()

    def _repr_html_(self) -> str:
        from jaxevo.analysis.pages import card

        formulas = self.equations().text if self.network.layout else ""
        return card(self.describe(), *[self.front] * bool(self.alternatives), formulas=formulas)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Writes the model and its alternatives to one file, which `load` opens."""
        storage.save(path, "model", FORMAT_VERSION, self.as_stored(), overwrite)

    def as_stored(self) -> dict[str, Any]:
        others = [other.as_stored() for other in self.alternatives]
        return {**vars(self), "dynamics": self.dynamics.as_stored(), "alternatives": others}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Model":
        fields: Any = stored | {
            name: tuple(stored[name]) for name in ("inputs", "outputs", "notes")
        }
        fields["dynamics"] = Dynamics.from_stored(stored["dynamics"])
        fields["validation"] = stored["validation"] and Validation(*stored["validation"])
        fields["alternatives"] = tuple(map(cls.from_stored, stored["alternatives"]))
        return cls(**fields)

    def no_records(self) -> Records:
        """Empty records that check what is added against this model's names and sample time."""
        step = self.sample_time and self.sample_time / self.dynamics.conversion.decimation
        return Records(list(self.inputs), list(self.outputs), sample_time=step)

    def respond(self, data: Records, rows: int, warmup: int, horizon: int | None) -> np.ndarray:
        """The outputs at each of the `rows` of the table behind `data`; NaN in its long gaps."""
        values = np.full((rows, len(self.outputs)), np.nan)
        for record in data.records:
            values[record.rows] = self.dynamics.outputs(record, warmup, horizon)
        return values

    def _records(self, u: Any, y: Any, time: Any) -> Records:
        if y is None:
            tables = [as_signals(table, "u") for table in experiments(u)]
            y = [t.iloc[:, [position(t, name) for name in self.outputs]] for t in tables]
        return paired(u, y, time=time, into=self.no_records())

    def _padded(self, u: Any, y: Any, time: Any) -> Iterator[tuple[Any, Records]]:
        """Each experiment's inputs, and its records with NaN where `y` has run out."""
        all_u = experiments(u)
        all_y = [None] * len(all_u) if y is None else experiments(y)
        if len(all_u) != len(all_y):
            raise UsageError(f"u holds {len(all_u):,} experiments and the outputs {len(all_y):,}.")
        for one_u, one_y in zip(all_u, all_y, strict=True):
            rows = pd.RangeIndex(len(as_signals(one_u, "u")))
            outputs = pd.DataFrame(np.nan, rows, list(self.outputs))
            if one_y is not None and len(one_y):
                given = as_signals(one_y, "y")
                if len(given) > len(rows):
                    raise UsageError(f"There are {len(given):,} outputs for {len(rows):,} inputs.")
                given = at_times_of(as_signals(one_u, "u"), given)
                given = given.iloc[:, positions_of(given, list(self.outputs))]
                outputs = given.set_axis(self.outputs, axis=1).reset_index(drop=True).reindex(rows)
            yield one_u, self._records(one_u, outputs, time)

    def _respond(self, u: Any, y: Any, warmup: int | None, horizon: int | None, time: Any) -> Any:
        flat, results = self.flat if y is None else np.ndim(experiments(y)[0]) == 1, []
        for given, data in self._padded(u, y, time):
            oldest = data.records[0]
            is_newest_first = oldest.rows[0] > oldest.rows[-1]
            if y is not None and warmup is None and is_newest_first and np.isnan(oldest.y[0]).all():
                data.note(
                    "The newest row comes first, so y_init holds no output for the oldest row. "
                    "Give it a row for each row of u, or sort the log."
                )
            values = self.respond(
                data, len(given), len(given) if warmup is None else warmup, horizon
            )
            result: Any = values[:, 0] if flat and len(self.outputs) == 1 else values
            if isinstance(given, pd.Series | pd.DataFrame):
                table = pd.DataFrame(values, given.index, list(self.outputs))
                result = table.iloc[:, 0] if result.ndim == 1 else table
            results.append(result)
        return results[0] if experiments(u)[0] is u else results

    def _one_row(self, u: Any) -> np.ndarray:
        if isinstance(u, dict | pd.Series) and all(name in u for name in self.inputs):
            u = [u[name] for name in self.inputs]
        row = np.atleast_1d(real_numbers("u", u))
        if row.shape != (len(self.inputs),):
            raise UsageError(f"u needs one value for each of {', '.join(self.inputs)}, not {u!r}.")
        return row


def load(path: str | os.PathLike[str]) -> Model:
    """The model that `Model.save` or `jaxevo identify` wrote."""
    return storage.load(path, "model", FORMAT_VERSION, Model.from_stored)
