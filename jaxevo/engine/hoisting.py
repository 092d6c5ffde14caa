"""Tracing a function so that every array that it closes over is a constant of the outermost jaxpr.

JAX does that by itself, except for arrays inside a jitted helper or a custom derivative.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import lax
from jax import numpy as jnp
from jax.core import Tracer, eval_jaxpr
from jax.extend import core

from jaxevo.engine.jaxprs import bind, constants_of, inner_jaxprs, is_key, opened, scan_counts

_CUSTOM_DERIVATIVES = ("custom_jvp_call", "custom_vjp_call")


class Hoisted(NamedTuple):
    """A jaxpr, copies of its constants, and the jaxprs of the custom derivatives that it holds."""

    jaxpr: Any
    constants: list[Any]
    derivatives: list[Any]


def hoisted(closed: Any, custom_rules: bool) -> Hoisted:
    """`closed` with all its arrays as plain constants, which no later change in place reaches.

    Its custom derivatives are kept only with `custom_rules`.
    """
    derivatives: list[Any] = []
    if _hides_arrays(closed) or any(map(is_key, closed.consts)):
        closed = _Rewriter(derivatives if custom_rules else None).rewrite(closed)
    constants = [c if isinstance(c, jax.Array) else np.array(c) for c in closed.consts]
    return Hoisted(opened(closed), constants, derivatives)


def _hides_arrays(jaxpr: Any) -> bool:
    return any(map(_step_hides_arrays, jaxpr.eqns))


def _step_hides_arrays(step: Any) -> bool:
    return step.primitive.name in _CUSTOM_DERIVATIVES or any(
        constants_of(inner) or _hides_arrays(inner) for inner in inner_jaxprs(step)
    )


class _Rewriter:
    """Evaluates a jaxpr under a new trace, which collects the arrays that were hidden.

    Args:
        derivatives: Receives the jaxprs of custom derivatives. With None they are dropped, as
            they must be inside such a derivative, which usually calls its own function.
    """

    def __init__(self, derivatives: list[Any] | None) -> None:
        self._derivatives = derivatives

    def rewrite(self, closed: Any) -> Any:
        shapes = [_shape_of(var) for var in closed.jaxpr.invars]
        return jax.make_jaxpr(partial(self._evaluate, closed))(*shapes)

    def _evaluate(self, closed: Any, *arguments: Any) -> list[Any]:
        jaxpr = getattr(closed, "jaxpr", closed)
        known = dict(zip(jaxpr.invars, arguments, strict=True))
        known.update(zip(jaxpr.constvars, map(_from_numbers, constants_of(closed)), strict=True))

        def read(var: Any) -> Any:
            return var.val if isinstance(var, core.Literal) else known[var]

        for step in jaxpr.eqns:
            inputs = [read(var) for var in step.invars]
            with step.ctx.manager:
                results = self._step(step, inputs)
            known.update(zip(step.outvars, results, strict=True))
        return [read(var) for var in jaxpr.outvars]

    def _step(self, step: Any, inputs: list[Any]) -> Sequence[Any]:
        name = step.primitive.name
        if not _step_hides_arrays(step):
            return bind(step, *inputs)
        if name == "jit":
            return self._evaluate(step.params["jaxpr"], *inputs)
        if name == "remat2":
            body = partial(self._evaluate, step.params["jaxpr"])
            return jax.checkpoint(body, policy=step.params["policy"])(*inputs)
        if name == "cond" and "branches_platforms" not in step.params:
            branches = [partial(self._evaluate, branch) for branch in step.params["branches"]]
            return lax.switch(inputs[0], branches, *inputs[1:])
        if name == "while":
            return self._while(step, inputs)
        if name == "scan":
            return self._scan(step, inputs)
        if name == "custom_linear_solve":
            return self._linear_solve(step, inputs)
        if name in _CUSTOM_DERIVATIVES:
            return self._custom(step, inputs)
        # The arrays of any other step stay inside it, where the jaxpr's digest covers them.
        return bind(step, *inputs)

    def _while(self, step: Any, inputs: list[Any]) -> list[Any]:
        first = step.params["cond_nconsts"]
        second = first + step.params["body_nconsts"]
        return lax.while_loop(
            lambda carry: self._evaluate(step.params["cond_jaxpr"], *inputs[:first], *carry)[0],
            lambda carry: self._evaluate(step.params["body_jaxpr"], *inputs[first:second], *carry),
            inputs[second:],
        )

    def _scan(self, step: Any, inputs: list[Any]) -> list[Any]:
        body = step.params["jaxpr"]
        fixed, carried = scan_counts(step)
        unscanned = fixed + carried

        def turn(carry: list[Any], row: list[Any]) -> tuple[list[Any], list[Any]]:
            results = self._evaluate(body, *inputs[:fixed], *carry, *row)
            return results[:carried], results[carried:]

        options = {name: step.params[name] for name in ("length", "reverse", "unroll")}
        carry, rows = lax.scan(turn, inputs[fixed:unscanned], inputs[unscanned:], **options)
        return [*carry, *rows]

    def _linear_solve(self, step: Any, inputs: list[Any]) -> list[Any]:
        """Its inputs are the constants of each of its jaxprs in turn, then the right-hand side."""
        parts, counts = step.params["jaxprs"], step.params["const_lengths"]
        new_parts, new_counts, constants = [], [], []
        for part, count in zip(parts, counts, strict=True):
            closed = None if part is None else self.rewrite(part)
            added = constants_of(closed)
            new_parts.append(None if closed is None else core.ClosedJaxpr(opened(closed), ()))
            new_counts.append(len(added) + count)
            constants += [*added, *inputs[:count]]
            inputs = inputs[count:]
        changes = {"jaxprs": parts._make(new_parts), "const_lengths": counts._make(new_counts)}
        return bind(step, *constants, *inputs, **changes)

    def _custom(self, step: Any, inputs: list[Any]) -> list[Any]:
        """The step again, with a derivative that is traced now and takes its arrays as inputs."""
        if self._derivatives is None:
            return self._evaluate(step.params["call_jaxpr"], *inputs)
        primal = _Rewriter(None).rewrite(step.params["call_jaxpr"])
        rule = _Rule(step)
        if rule.jaxpr is not None:
            self._derivatives.append(rule.jaxpr)
        make = _with_jvp if rule.is_forward else _with_vjp
        return make(opened(primal), rule)(list(primal.consts), rule.take_constants(), inputs)


class _Rule:
    """The custom derivative of a step, with respect to its real inputs."""

    def __init__(self, step: Any) -> None:
        self.is_forward = step.primitive.name == "custom_jvp_call"
        self.varied = [i for i in _inexact(step.invars) if i >= step.params["num_consts"]]
        self.results = list(_inexact(step.outvars))
        self.jaxpr: Any = None
        self._constants: list[Any] = []
        self._failure = ""
        try:
            closed = _Rewriter(None).rewrite(self._trace(step))
        except Exception as error:
            # Most searches need no derivative, so only taking one is an error.
            self._failure = repr(error)
        else:
            self.jaxpr, self._constants = opened(closed), list(closed.consts)

    def _trace(self, step: Any) -> Any:
        def derivative(inputs: list[Any], directions: list[Any]) -> Any:
            def call(varied: list[Any]) -> list[Any]:
                results = bind(step, *_placed(inputs, self.varied, varied))
                return [results[i] for i in self.results]

            point = [inputs[i] for i in self.varied]
            if self.is_forward:
                return jax.jvp(call, (point,), (directions,))[1]
            return jax.vjp(call, point)[1](directions)[0]

        inputs = [_shape_of(var) for var in step.invars]
        if self.is_forward:
            directions = [inputs[i] for i in self.varied]
        else:
            directions = [_shape_of(step.outvars[i]) for i in self.results]
        return jax.make_jaxpr(derivative)(inputs, directions)

    def take_constants(self) -> list[Any]:
        """Hands the arrays over, so that a compiled program does not keep them alive."""
        constants, self._constants = self._constants, []
        return constants

    def __call__(self, constants: list[Any], inputs: list[Any], directions: list[Any]) -> list[Any]:
        if self.jaxpr is None:
            raise TypeError(f"A custom derivative cannot be traced: {self._failure}")
        return eval_jaxpr(self.jaxpr, [], *constants, *inputs, *directions)


def _with_jvp(primal: Any, rule: _Rule) -> Callable[..., list[Any]]:
    @jax.custom_jvp
    def call(constants: list[Any], rule_constants: list[Any], inputs: list[Any]) -> list[Any]:
        return eval_jaxpr(primal, [], *constants, *inputs)

    @call.defjvp
    def forward(primals: Any, tangents: Any) -> tuple[list[Any], list[Any]]:
        _, rule_constants, inputs = primals
        results = call(*primals)
        changes = rule(rule_constants, inputs, [tangents[2][i] for i in rule.varied])
        zeros = [np.zeros(jnp.shape(result), jax.dtypes.float0) for result in results]
        return results, _placed(zeros, rule.results, changes)

    return call


def _with_vjp(primal: Any, rule: _Rule) -> Callable[..., list[Any]]:
    @jax.custom_vjp
    def call(constants: list[Any], rule_constants: list[Any], inputs: list[Any]) -> list[Any]:
        return eval_jaxpr(primal, [], *constants, *inputs)

    def backward(saved: Any, cotangents: list[Any]) -> tuple[None, None, list[Any]]:
        rule_constants, inputs = saved
        changes = rule(rule_constants, inputs, [cotangents[i] for i in rule.results])
        return None, None, _placed([None] * len(inputs), rule.varied, changes)

    call.defvjp(lambda *arguments: (call(*arguments), arguments[1:]), backward)
    return call


def _from_numbers(constant: Any) -> Any:
    """A random key is made again from its numbers, which can be stored and compared."""
    if not is_key(constant) or isinstance(constant, Tracer):
        return constant
    with jax.ensure_compile_time_eval():
        numbers = jax.random.key_data(constant)
    return jax.random.wrap_key_data(numbers, impl=jax.random.key_impl(constant))


def _shape_of(var: Any) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(var.aval.shape, var.aval.dtype, weak_type=var.aval.weak_type)


def _inexact(variables: Sequence[Any]) -> Iterator[int]:
    return (i for i, var in enumerate(variables) if jnp.issubdtype(var.aval.dtype, jnp.inexact))


def _placed(items: Sequence[Any], places: Sequence[int], new: Sequence[Any]) -> list[Any]:
    replacements = dict(zip(places, new, strict=True))
    return [replacements.get(i, item) for i, item in enumerate(items)]
