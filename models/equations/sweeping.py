"""The search for an equation as a problem that sweeps and `run` take."""

from dataclasses import replace
from typing import Any

import numpy as np

from jaxevo.algorithms import ALGORITHMS
from jaxevo.checks import real_number, whole_number
from jaxevo.engine.contracts import Algorithm
from jaxevo.errors import UsageError, look_up
from jaxevo.models.data.conversion import Conversion
from jaxevo.models.data.records import paired
from jaxevo.models.dynamics import Dynamics
from jaxevo.models.equations import problems
from jaxevo.models.equations.formulas import Equations, Writer
from jaxevo.models.equations.networks import NARX, Evolved, StateSpace
from jaxevo.models.equations.stretches import measured
from jaxevo.models.model import Model, provenance
from jaxevo.models.training.windows import Windows
from jaxevo.trees import Grammar, TreeProblem, symbolic
from jaxevo.trees.fitting import Marquardt, Search
from jaxevo.trees.functions import function_set

_ARS_CYCLE, _SETTLING = 328, 20.0


class EquationSearch:
    """Data, and the form of the equations to find in them.

    Args:
        u: The inputs, as `identify` takes them; for "static", the columns of a table.
        y: The outputs.
        family: "narx", "state-space" or "static".
        functions: Names, and JAX functions of your own.
        order: The lags of a NARX model, or the number of states.
        nodes: The room in a tree.
        parameters: The most free gains in an individual.
        fitting: "marquardt", or an algorithm that fits the gains. The book's is "ars".
        iterations: Its most steps or epochs; by default 6, or one cycle of "ars".
        penalty: On each parameter; 1 is Akaike's.
        parsimony: The same for each node.

    Attributes:
        problem: What `gp` searches. Its value is the criterion of `TreeProblem`, on scaled signals.
    """

    def __init__(
        self,
        u: Any,
        y: Any,
        family: str = "narx",
        functions: Any = "+ * /",
        *,
        order: int = 2,
        nodes: int = 31,
        parameters: int = 15,
        fitting: Any = "marquardt",
        iterations: int | None = None,
        penalty: float = 1.0,
        parsimony: float = 0.1,
    ) -> None:
        look_up("family", family, dict.fromkeys(("narx", "state-space", "static")))
        data, order = paired(u, y, time=False), whole_number("order", order, 1, 32)
        self._data, self._family, self._flat = data, family, np.ndim(y) == 1
        own = [function.as_stored() for function in function_set(functions)]
        shared: Any = {"inputs": len(data.inputs), "outputs": len(data.outputs), "nodes": nodes}
        shared |= {"functions": own, "gains": whole_number("parameters", parameters, 1, 64)}
        self._conversion = scaling = Conversion.standardising(data)
        if not np.all(scaling.y_scale > 0):
            raise UsageError("An output is constant or has no values, so there is nothing to fit.")
        windows = Windows.of([scaling.for_network(record) for record in data.records])
        self._signals = signals = measured(windows, len(windows))
        if family == "static":
            table = np.concatenate([np.hstack([r.u, r.y]) for r in data.records])
            table = table[np.isfinite(table).all(axis=1)]
            self._scaling, trees = problems.Scaling.of(table), len(data.outputs)
            grammar = Grammar.of(
                len(data.inputs), own, trees=trees, nodes=nodes, parameters=parameters
            )
            problem = problems.table_problem(grammar, self._scaling.applied(table))
        elif family == "narx":
            origin = problems.origins_of(scaling)
            self._network: Evolved = NARX(**shared, lags=order, input_lags=order, origin=origin)
            problem = problems.narx_problem(self._network, *signals, list(range(len(data.outputs))))
            problem = problems.in_free_run(problem, 8)
        else:
            self._network = StateSpace(
                **shared, states=order, origin=problems.origins_of(scaling, 0)
            )
            problem = problems.state_space_problem(self._network, *signals, _SETTLING)
        self.problem: TreeProblem = problem.replace(
            fitting=_fitting(fitting, iterations),
            penalty=real_number("penalty", penalty, 0),
            parsimony=real_number("parsimony", parsimony, 0),
        )

    def model(self, x: Any) -> Model:
        """The model for an individual, such as a run's `best_x`."""
        if self._family == "static":
            raise UsageError("A static equation is no dynamic model. Use `equations`.")
        network, weights = self._network.holding(self._individual(x))
        dynamics, data = Dynamics.bare(network, weights, self._conversion), self._data
        u, y = ([own[0]] for own in self._signals)
        dynamics = dynamics.learnt_from(u, y, [np.zeros(network.state_size)])
        model = Model(dynamics, self._family, tuple(data.inputs), tuple(data.outputs))
        return replace(model, flat=self._flat, produced_by=provenance({}))

    def equations(self, x: Any, digits: int = symbolic.DIGITS) -> Equations:
        if self._family != "static":
            return self.model(x).equations(digits)
        trees = symbolic.nested(self.problem.grammar, self._individual(x))
        return Writer(digits).static(
            trees, [*self._data.inputs, *self._data.outputs], *self._scaling
        )

    def _individual(self, x: Any) -> np.ndarray:
        size = self.problem.grammar.size
        x = np.asarray(x, float)
        if x.ndim != 1 or len(x) < size or not np.isfinite(x[:size]).all():
            raise UsageError(
                f"x must be one individual of {size} numbers, from a run that found one."
            )
        return x[:size]


def _fitting(given: Any, iterations: int | None) -> Any:
    if given == "marquardt":
        return (
            Marquardt()
            if iterations is None
            else Marquardt(whole_number("iterations", iterations, 0))
        )
    algorithm = given if isinstance(given, Algorithm) else look_up("fitting", given, ALGORITHMS)()
    return Search(algorithm, whole_number("iterations", iterations or _ARS_CYCLE))
