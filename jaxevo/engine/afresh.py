"""`jit` for a function whose first argument may hold a user's functions and classes."""

import functools
from collections.abc import Callable
from typing import Any

import jax

from jaxevo.engine import caches
from jaxevo.engine.caches import signature_of
from jaxevo.engine.loops import without_deadlocks
from jaxevo.engine.tracing import Snapshot, Traced, retraced, trace_once
from jaxevo.engine.user_code import holds_user_code


def _plain_jit(function: Callable[..., Any]) -> Callable[..., Any]:
    return jax.jit(without_deadlocks(function))


class JitAfresh:
    """`jit(function)`, which computes with the user's code and data as they are at each call."""

    def __init__(
        self, function: Callable[..., Any], jit: Callable[[Any], Any] = _plain_jit
    ) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._directly = jit(function)
        self._from_trace = jit(Traced.__call__)

    def __call__(self, subject: Any, *arguments: Any) -> Any:
        with Snapshot.current().held():
            return self.bind(subject, signature_of(arguments))(*arguments)

    def bind(self, subject: Any, shapes: Any = None) -> Callable[..., Any]:
        """For many calls with `subject` as it is now.

        Args:
            subject: The first argument.
            shapes: Whatever tells apart the programs that the other arguments will need.
        """
        snapshot = Snapshot.current()
        with snapshot.held():
            subject = jax.device_put(retraced(subject))
        if not holds_user_code(subject):
            caches.admit((self, signature_of(subject), shapes))
            return functools.partial(self._directly, subject)

        def call(*arguments: Any) -> Any:
            with snapshot.held():
                trace = trace_once(self._function, subject, *arguments)
            caches.admit(trace.computation)
            return self._from_trace(trace, jax.tree.leaves((subject, arguments)))

        return call
