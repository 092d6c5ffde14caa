"""Finding and replacing steps of a traced computation, at any depth."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
from jax.extend import core

# Takes a step, and returns a function of its operands that is to replace it, or None.
Rule = Callable[[core.JaxprEqn], Callable[..., Any] | None]


def all_steps(jaxpr: core.Jaxpr) -> Iterator[core.JaxprEqn]:
    """The steps of `jaxpr`, and of the loops, branches and calls within it."""
    for step in jaxpr.eqns:
        yield step
        for inner in core.jaxprs_in_params(step.params):
            yield from all_steps(inner)


def rewritten(function: Callable[..., Any], rule: Rule) -> Callable[..., Any]:
    """`function` with every step that `rule` knows replaced. It is for use under `jit`."""

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        traced, shapes = jax.make_jaxpr(lambda: function(*arguments), return_shape=True)()
        results = core.jaxpr_as_fun(_Rewriter(rule).part(traced))()
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    return call


class _Rewriter:
    """Returns what it leaves alone as the same object, so that JAX's caches still know it."""

    def __init__(self, rule: Rule) -> None:
        self._rule = rule
        self._done: dict[core.Jaxpr, core.Jaxpr] = {}

    def part(self, part: Any) -> Any:
        """Any parameter of a step."""
        if isinstance(part, core.Jaxpr):
            if part not in self._done:
                steps = [self._step(step) for step in part.eqns]
                self._done[part] = part if _are_same(steps, part.eqns) else part.replace(eqns=steps)
            return self._done[part]
        if isinstance(part, core.ClosedJaxpr):
            jaxpr = self.part(part.jaxpr)
            return part if jaxpr is part.jaxpr else core.ClosedJaxpr(jaxpr, part.consts)
        if isinstance(part, tuple):
            parts = [self.part(each) for each in part]
            return part if _are_same(parts, part) else getattr(part, "_make", tuple)(parts)
        return part

    def _step(self, step: core.JaxprEqn) -> core.JaxprEqn:
        params = {name: self.part(value) for name, value in step.params.items()}
        if not _are_same(params.values(), step.params.values()):
            step = step.replace(params=params)
        if (replacement := self._rule(step)) is not None:
            operands = (var.aval for var in step.invars)
            (call,) = jax.make_jaxpr(jax.jit(replacement))(*operands).eqns
            return step.replace(primitive=call.primitive, params=call.params)
        return step


def _are_same(first: Any, second: Any) -> bool:
    return all(a is b for a, b in zip(first, second, strict=True))
