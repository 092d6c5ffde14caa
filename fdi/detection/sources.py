"""What turns a plant's signals into those that are watched: nothing, a model or an observer.

`advance(state, values)` takes the rows in pieces of any size, from the state None.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from jaxevo.errors import UsageError
from jaxevo.fdi.detection.familiarity import Familiarity

if TYPE_CHECKING:
    from jaxevo.engine.listing import Listing
    from jaxevo.fdi.observers.observer import Observer
    from jaxevo.models.model import Model

WARM_UP, _HUGE = 20, 1e100
LAGS, ALLOWANCES = (0, 1, 2, 4, 8), (10.0, 2.5)


@dataclass(frozen=True)
class Source:
    """The signals as they are. The first `inputs` of them are not watched."""

    kind: ClassVar[str] = "signals"
    inputs: int
    names: list[str]

    @property
    def passed_inputs(self) -> int:
        """How many of the columns of `advance` are inputs."""
        return self.inputs

    @property
    def lags_to_try(self) -> tuple[int, ...]:
        return LAGS

    def describe(self) -> str:
        return "the signals"

    def advance(self, state: Any, values: np.ndarray) -> tuple[Any, np.ndarray]:
        return state, values

    def as_stored(self) -> dict[str, Any]:
        return {"kind": self.kind, **vars(self)}


@dataclass(frozen=True)
class Formulas(Source):
    """Some outputs less evolved functions of the other signals and of the row before.

    Attributes:
        formulas: For each such column, the places of its function's arguments, and the function.
    """

    kind: ClassVar[str] = "formulas"
    formulas: list[tuple[int, list[int], "Listing"]]

    def describe(self) -> str:
        return (
            f"the errors of {len(self.formulas)} evolved equation{'s' * (len(self.formulas) > 1)}"
        )

    def advance(self, state: Any, values: np.ndarray) -> tuple[Any, np.ndarray]:
        both, errors = with_last_row(values, state), values.copy()
        for column, places, formula in self.formulas:
            arguments = both[:, places]
            with np.errstate(all="ignore"):
                (expected,) = formula.follow(
                    list(arguments.T), lambda name, *own: 1.0 * getattr(np, name)(*own)
                )
            errors[:, column] -= np.where(
                np.isnan(arguments).any(axis=1), np.nan, _finite(expected)
            )
        return values[-1:], errors


@dataclass(frozen=True)
class _Following(Source):
    """Runs beside the plant. Its first errors are left out, and a missing input is held."""

    @property
    def passed_inputs(self) -> int:
        return 0

    def advance(self, state: Any, values: np.ndarray) -> tuple[Any, np.ndarray]:
        own, waiting, last = state or (None, values[:0], np.full(self.inputs, np.nan))
        u = pd.DataFrame(np.vstack([last, values[:, : self.inputs]])).ffill().to_numpy()[1:]
        rows, errors = (
            np.hstack([u, values[:, self.inputs :]]),
            np.full((len(u), len(self.names)), np.nan),
        )
        done = 0
        if own is None:
            done = min(len(u), int(np.isnan(u).any(axis=1).sum()) + WARM_UP - len(waiting))
            waiting = np.vstack([waiting, rows[:done][~np.isnan(u[:done]).any(axis=1)]])
            if len(waiting) == WARM_UP:
                pair = np.hsplit(waiting, [self.inputs])
                own = self._errors(self._begin(*pair), *pair)[0]
        if done < len(u):
            own, errors[done:] = self._errors(own, u[done:], rows[done:, self.inputs :])
        return (own, waiting, u[-1]), errors

    def _begin(self, u: np.ndarray, y: np.ndarray) -> Any:
        raise NotImplementedError

    def _errors(self, state: Any, u: np.ndarray, y: np.ndarray) -> tuple[Any, np.ndarray]:
        raise NotImplementedError


@dataclass(frozen=True)
class FreeRun(_Following):
    """The errors of a model's free run, made smaller by up to `most_allowance` where it is new.

    That has a limit, since a fault in a closed loop also leads somewhere new.
    """

    kind: ClassVar[str] = "model"
    model: "Model"
    familiarity: Familiarity | None = None
    most_allowance: float = 1.0

    @property
    def lags_to_try(self) -> tuple[int, ...]:
        """Errors in new places are slow. They need a wide allowance unless lags take them out."""
        if self.familiarity is None:
            return LAGS
        return LAGS[:1] if self.most_allowance == ALLOWANCES[0] else LAGS[2:]

    def describe(self) -> str:
        return f"the free-run errors of a model ({self.model.network.describe()})"

    def _begin(self, u: np.ndarray, y: np.ndarray) -> Any:
        return self.model.initial_state(u, y), None

    def _errors(self, state: Any, u: np.ndarray, y: np.ndarray) -> tuple[Any, np.ndarray]:
        own, expected = self.model.dynamics.advance(state[0], u)
        if self.familiarity is None:
            return (own, None), y - _finite(expected)
        strangeness, allowance = self.familiarity.allowance(
            _finite(expected), state[1], self.most_allowance
        )
        return (own, strangeness), (y - _finite(expected)) / allowance[:, None]

    def as_stored(self) -> dict[str, Any]:
        known = self.familiarity and self.familiarity.as_stored()
        return super().as_stored() | {
            "model": self.model.among(()).as_stored(),
            "familiarity": known,
        }


@dataclass(frozen=True)
class Observed(_Following):
    """An observer's residuals. Its equations are code, so a file holds only its fingerprint."""

    kind: ClassVar[str] = "observer"
    observer: "Observer"

    def describe(self) -> str:
        return f"the residuals of an observer ({type(self.observer).__name__})"

    def _begin(self, u: np.ndarray, y: np.ndarray) -> Any:
        return self.observer.begin_one()

    def _errors(self, state: Any, u: np.ndarray, y: np.ndarray) -> tuple[Any, np.ndarray]:
        state, errors = self.observer.follow(state, u, y)
        is_missing = (
            np.isnan(y) if errors.shape == y.shape else np.isnan(y).any(axis=1, keepdims=True)
        )
        return state, np.where(is_missing, np.nan, _finite(errors))

    def as_stored(self) -> dict[str, Any]:
        return super().as_stored() | {"observer": self.observer.fingerprint()}


def source_for(given: Any, inputs: list[str], outputs: list[str]) -> Source:
    """For a user's model or observer."""
    from jaxevo.fdi.observers.observer import Observer
    from jaxevo.models.model import Model

    if isinstance(given, Model):
        for own, names in ((given.inputs, inputs), (given.outputs, outputs)):
            if len(own) != len(names) or (set(own) == set(names) and list(own) != names):
                raise UsageError(f"The model has {list(own)} where the data have {names}.")
        if given.dynamics.conversion.decimation > 1:
            raise UsageError("A decimated model looks ahead, so it cannot drive a detector.")
        return FreeRun(len(inputs), outputs, given)
    if not isinstance(given, Observer):
        raise UsageError(f"A residual comes from a model or an observer, not {given!r}.")
    if (given.system.inputs, given.system.outputs) != (len(inputs), len(outputs)):
        raise UsageError(
            f"The observer has {given.system.inputs} inputs and {given.system.outputs} outputs, "
            f"but the data have {inputs} and {outputs}. Name them with inputs= and outputs=."
        )
    weighting = getattr(given, "weighting", None)
    return Observed(
        len(inputs),
        outputs if weighting is None else [f"r{i + 1}" for i in range(len(weighting))],
        given,
    )


def source_from_stored(stored: dict[str, Any], observers: list[Any]) -> Source:
    fields: Any = {name: value for name, value in stored.items() if name != "kind"}
    if stored["kind"] == FreeRun.kind:
        from jaxevo.models.model import Model

        known = stored["familiarity"] and Familiarity(*stored["familiarity"])
        return FreeRun(
            **fields | {"model": Model.from_stored(stored["model"]), "familiarity": known}
        )
    if stored["kind"] == Formulas.kind:
        from jaxevo.engine.listing import Listing

        formulas = [(*own[:2], Listing.from_stored(own[2])) for own in stored["formulas"]]
        return Formulas(**fields | {"formulas": formulas})
    if stored["kind"] == Observed.kind:
        for observer in observers:
            own = observer.fingerprint()
            if own.shape == stored["observer"].shape and np.allclose(
                own, stored["observer"], 1e-6, 0, True
            ):
                return Observed(**fields | {"observer": observer})
        raise ValueError("it was fitted with an observer, so pass that same one as observers=[...]")
    return Source(**fields)


def with_last_row(values: np.ndarray, before: np.ndarray | None = None) -> np.ndarray:
    """Each row, followed by the one before it."""
    first = np.full_like(values[:1], np.nan) if before is None else before
    return np.hstack([values, np.vstack([first, values[:-1]])])


def _finite(values: Any) -> np.ndarray:
    """A model that has failed must raise an alarm, not pass for a missing value."""
    return np.nan_to_num(values, nan=_HUGE).clip(-_HUGE, _HUGE)
