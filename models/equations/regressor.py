"""Symbolic regression, as an estimator of scikit-learn."""

import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import jax
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxevo.checks import whole_number
from jaxevo.engine.cores import in_float64_on_cpu, on_every_core, without_lapack_threads
from jaxevo.engine.listing import Listing
from jaxevo.engine.loops import compiled
from jaxevo.errors import look_up
from jaxevo.models.choice import front_of, simplest
from jaxevo.models.equations.formulas import Equations, Writer
from jaxevo.models.equations.problems import Scaling, table_problem
from jaxevo.models.equations.searching import Found, Hunt
from jaxevo.models.equations.seeds import first_trees
from jaxevo.trees import Grammar, symbolic, values
from jaxevo.trees.interpreter import execute
from jaxevo.trees.program import prepared
from jaxevo.trees.rollouts import LANES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FUNCTIONS = "+ * / sqrt abs exp log sin cos tanh"
GENERATIONS = {"quick": 120, "normal": 720, "thorough": 4800}
_SEARCHED_STEPS, _MOST_FITTED, _FEWEST_HELD_OUT, _BLOCK = (3, 8), 2**16, 8, 8192


@dataclass(frozen=True, eq=False)
class _Entry:
    x: np.ndarray
    size: int
    nodes: int
    errors: np.ndarray
    risk: float


class SymbolicRegressor(RegressorMixin, BaseEstimator):
    """Finds a short formula for y in the columns of X, by genetic programming.

    A quarter of the rows choose among the best formulas of each size, which are then fitted to all.

    Args:
        functions: Names, and JAX functions of your own.
        effort: "quick", "normal" or "thorough": amounts of work, so a seed repeats.
        max_nodes: The most nodes in a tree.
        max_parameters: The most numbers that are fitted.
        random_state: As in scikit-learn.

    Attributes:
        front_: The best formula of each size, with its error on the held-out rows.
        point_: The row of `front_` that `predict` uses.
    """

    def __init__(
        self,
        functions: Any = FUNCTIONS,
        effort: str = "normal",
        max_nodes: int = 63,
        max_parameters: int = 15,
        random_state: Any = 0,
    ) -> None:
        self.functions, self.effort, self.random_state = functions, effort, random_state
        self.max_nodes, self.max_parameters = max_nodes, max_parameters

    def fit(self, X: Any, y: Any) -> Self:
        generations, name = look_up("effort", self.effort, GENERATIONS), getattr(y, "name", None)
        X, y = validate_data(self, X, y, dtype=float, y_numeric=True, ensure_min_samples=2)
        sizes: Any = {
            "nodes": self.max_nodes,
            "parameters": whole_number("max_parameters", self.max_parameters, 1, 64),
        }
        grammar = Grammar.of(X.shape[1], self.functions, **sizes)
        random = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        table = np.column_stack([X, y])
        self._scaling, self._name = Scaling.of(table), "y" if name is None else str(name)
        table = self._scaling.applied(table[random.permutation(len(table))[:_MOST_FITTED]])
        held_out = len(table) // 4 * (len(table) // 4 >= _FEWEST_HELD_OUT)
        training = table[: len(table) - held_out]

        with in_float64_on_cpu(), without_lapack_threads():
            whole = table_problem(grammar, table)
            problem = table_problem(grammar, table, len(training))
            steps = [min(int(problem.fitted.steps), most) for most in _SEARCHED_STEPS]
            hunt = Hunt(problem.replace(fitted=problem.fitted._replace(steps=steps[0])), random)
            hunt.search(
                generations / 2, first_trees(problem.grammar, training[:, :-1], training[:, -1])
            )
            if not hunt.is_exact:
                hunt.rejudge(problem.replace(fitted=problem.fitted._replace(steps=steps[1])))
                hunt.search(generations / 2 * steps[0] / steps[1])
            validated = hunt.refitted(problem, hunt.front)
            refitted = hunt.refitted(whole, validated)
        self._grammar = grammar
        judged = table[-held_out:]
        entries = [
            self._entry(*pair, judged, bool(held_out))
            for pair in zip(validated, refitted, strict=True)
        ]
        self._front = front_of(entries)
        self.point_ = self._front.index(simplest(self._front))
        return self

    def _entry(self, validated: Found, refitted: Found, table: np.ndarray, is_new: bool) -> _Entry:
        errors = self._values(validated.x, table[:, :-1]) - table[:, -1]
        count, size = len(errors), validated.parameters
        # Without held-out rows, the error is raised by a criterion that is strict on few samples.
        factor = 1.0 if is_new else count ** (size / max(count - size - 1, 1e-1))
        with np.errstate(all="ignore"):
            risk = np.nan_to_num(factor * np.mean(errors**2), nan=np.inf, posinf=np.inf)
        return _Entry(refitted.x, size, validated.nodes, errors[:, None], float(risk))

    def _values(self, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
        size = _BLOCK if len(rows) > 4 * LANES else 4 * LANES
        blocks = np.pad(rows, ((0, -len(rows) % size), (0, 0))).reshape(-1, size, rows.shape[1])
        with in_float64_on_cpu():
            found = on_every_core(lambda block: _values(self._grammar, x[None], block), blocks)
            return np.concatenate([np.ravel(own) for own in found])[: len(rows)]

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X, (centres, scales) = validate_data(self, X, dtype=float, reset=False), self._scaling
        found = self._values(self._front[self.point_].x, (X - centres[:-1]) / scales[:-1])
        return centres[-1] + scales[-1] * found

    def formula(self) -> Listing:
        """`predict` for one row, as straight arithmetic that can be stored."""
        x, (centres, scales) = self._front[self.point_].x, self._scaling
        with in_float64_on_cpu():
            program = jax.device_get(_prepared(self._grammar, self._grammar.unpack(x)))

        def predict(row: Any) -> Any:
            scaled = (row - centres[:-1]) / scales[:-1]
            return centres[-1] + scales[-1] * execute(self._grammar.functions, *program, scaled)

        return Listing.of(predict, self.n_features_in_)

    def pick(self, point: int) -> Self:
        """A copy that uses that row of `front_`."""
        check_is_fitted(self)
        other = copy.copy(self)
        other.point_ = whole_number("point", point, 0, len(self._front) - 1)
        return other

    @property
    def front_(self) -> pd.DataFrame:
        rows = [
            {
                "parameters": entry.size,
                "nodes": entry.nodes,
                "rmse": np.sqrt(entry.risk) * self._scaling.scales[-1],
                "equation": self.pick(point).equations(4).text,
                "chosen": point == self.point_,
            }
            for point, entry in enumerate(self._front)
        ]
        return pd.DataFrame(rows).rename_axis("point")

    def equations(self, digits: int = symbolic.DIGITS) -> Equations:
        """The formula in the columns' names and units: text, LaTeX and SymPy."""
        return Writer(digits).static([self._tree()], [*self._names(), self._name], *self._scaling)

    def draw(self) -> "Figure":
        """The tree, whose gains are those of scaled columns."""
        from jaxevo.analysis.plots.canvas import drawing
        from jaxevo.analysis.plots.trees import draw_trees, height_for

        with drawing(7, height_for([self._tree()])) as figure:
            draw_trees(figure.subplots(), [self._tree()], [self._name], self._names())
        return figure

    def _tree(self) -> symbolic.Node:
        check_is_fitted(self)
        return symbolic.nested(self._grammar, self._front[self.point_].x)[0]

    def _names(self) -> list[str]:
        numbered = [f"x{i}" for i in range(self.n_features_in_)]
        return list(getattr(self, "feature_names_in_", numbered))


_values, _prepared = compiled()(values), compiled()(prepared)
