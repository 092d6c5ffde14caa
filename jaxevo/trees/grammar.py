"""What trees may be made of, and how they lie in arrays."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from flax import struct
from jax import Array, lax
from jax import numpy as jnp

from jaxevo.checks import whole_number
from jaxevo.engine.arrays import take
from jaxevo.engine.sampling import float_dtype
from jaxevo.engine.space import Number, static
from jaxevo.errors import UsageError, look_up
from jaxevo.tags import stored_as
from jaxevo.trees.functions import PRODUCTS, SUMS, Function, function_set

EMPTY = 0
MOST_NODES, MOST_TREES, MOST_VARIABLES = 255, 64, 4096


class Forest(NamedTuple):
    """Individuals, on any leading axes.

    Attributes:
        codes: Of shape (trees, nodes): each tree's symbols in prefix order, then `EMPTY`.
        gains: The factor on each node's value. Only those that the rules leave free are read.
        extras: Numbers that are fitted with the gains and belong to no tree.
    """

    codes: Any
    gains: Any
    extras: Any


@stored_as("Grammar", "odds most_nodes functions variables trees nodes parameters extras")
class Grammar(struct.PyTreeNode):
    """The symbols and the size limits. Codes count from 1: the functions, the variables, then 1.

    Attributes:
        odds: Of shape (trees, codes): how likely each symbol is to be drawn for each tree, against
            the other functions or the other leaves. Zero forbids it.
        most_nodes: The size limit in force, up to `nodes`. At most half of them are functions.
        nodes: The room in a tree.
        parameters: The most free gains and extras in an individual.
    """

    odds: Number
    most_nodes: Number
    functions: tuple[Function, ...] = static()
    variables: int = static()
    trees: int = static()
    nodes: int = static()
    parameters: int = static()
    extras: int = static()

    @classmethod
    def of(
        cls,
        variables: int,
        functions: str | Sequence[Any] = "+ * /",
        *,
        trees: int = 1,
        nodes: int = 31,
        parameters: int | None = None,
        extras: int = 0,
        constant: bool = True,
    ) -> Self:
        """With equal odds for all leaves, and sums and products likelier than other functions."""
        own = function_set(functions)
        variables = whole_number("variables", variables, 1, MOST_VARIABLES)
        trees = whole_number("trees", trees, 1, MOST_TREES)
        nodes = whole_number("nodes", nodes, 3, MOST_NODES)
        most = trees * nodes + extras if parameters is None else parameters
        inner = [0, *(4 if f.name in "+*" else 1 + (f.name == "/") for f in own)]
        odds = np.tile(np.array([*inner, *[1] * variables, constant], float), (trees, 1))
        most = whole_number("parameters", most, trees + extras)
        return cls(odds, nodes, own, variables, trees, nodes, most, extras)

    @property
    def first_leaf(self) -> int:
        return len(self.functions) + 1

    @property
    def constant(self) -> int:
        return self.first_leaf + self.variables

    @property
    def size(self) -> int:
        """The length of an individual as a vector."""
        return 2 * self.trees * self.nodes + self.extras

    def code(self, name: str) -> int:
        """That of a function, or `EMPTY` if there is none of that name."""
        return next((i for i, f in enumerate(self.functions, 1) if f.name == name), EMPTY)

    def allowing(self, functions: Sequence[str]) -> Self:
        """The same, but drawing only these functions. It compiles nothing new."""
        is_kept = [True, *(f.name in functions for f in self.functions)]
        return self.replace(odds=self.odds * np.append(is_kept, [True] * (self.variables + 1)))

    def arity(self, codes: Any) -> Any:
        unary = [i for i, f in enumerate(self.functions, 1) if f.arity == 1]
        is_function = (codes > EMPTY) & (codes < self.first_leaf)
        return 2 * is_function.astype(np.int32) - _is_among(codes, unary).astype(np.int32)

    def is_named(self, codes: Any, names: Sequence[str]) -> Any:
        return _is_among(codes, [self.code(name) for name in names if self.code(name)])

    def pack(self, forest: Forest) -> Array:
        """As the vectors that populations and sweeps hold."""
        flat = (jnp.reshape(a, (*a.shape[:-2], -1)) for a in forest[:2])
        return jnp.concatenate([*flat, forest.extras], axis=-1, dtype=float_dtype())

    def unpack(self, x: Any) -> Forest:
        count, shape = self.trees * self.nodes, (*x.shape[:-1], self.trees, self.nodes)
        codes, gains = x[..., :count].reshape(shape), x[..., count : 2 * count].reshape(shape)
        return Forest(codes.astype(np.int32), gains, x[..., 2 * count : self.size])

    def written(self, *trees: Any, extras: Any = None) -> np.ndarray:
        """The vector for trees that are given as nested tuples.

        A tree is a variable's number, None for the constant 1, a function's name followed by its
        operands, or a float gain followed by a tree.

        >>> grammar = Grammar.of(2, nodes=5)
        >>> grammar.unpack(grammar.written(("+", (0.5, 0), None))).codes
        array([[1, 4, 6, 0, 0]], dtype=int32)
        """

        def nodes(tree: Any, gain: float = 1.0) -> list[tuple[int, float]]:
            if not isinstance(tree, tuple):
                leaf = self.variables if tree is None else tree
                return [(self.first_leaf + whole_number("variable", leaf, 0, self.variables), gain)]
            if not isinstance(tree[0], str):
                return nodes(tree[1], gain * tree[0])
            own = look_up("function", tree[0], {f.name: f for f in self.functions})
            if len(tree) != own.arity + 1:
                raise UsageError(f"{own.name} takes {own.arity} operands, not {len(tree) - 1}.")
            passed = gain if own.name in SUMS else 1.0
            return [(self.code(own.name), gain), *(n for t in tree[1:] for n in nodes(t, passed))]

        listed = list(map(nodes, trees))
        if len(listed) != self.trees or max(map(len, listed)) > self.nodes:
            raise UsageError(f"There is room for {self.trees} trees of {self.nodes} nodes.")
        both = np.array([own + [(EMPTY, 1.0)] * (self.nodes - len(own)) for own in listed])
        extras = np.ones(self.extras) if extras is None else np.ravel(extras)
        return np.concatenate([both[..., 0].ravel(), both[..., 1].ravel(), extras])

    def levels(self, codes: Array) -> Array:
        """For one tree, how many operands are still owed before each node, and after the last."""
        owed = jnp.where(codes == EMPTY, 0, self.arity(codes) - 1)
        before = np.tri(len(codes) + 1, len(codes), -1, bool).T
        return 1 + jnp.sum(jnp.where(before, owed[:, None], 0), axis=0, dtype=np.int32)

    def ends(self, codes: Array) -> Array:
        """For one tree, the place after each node's subtree."""
        levels, count = self.levels(codes), len(codes)
        place = lax.broadcasted_iota(np.int32, (count + 1, count), 0)
        is_out = (levels[:, None] < levels[None, :-1]) & np.tri(count + 1, count, -1, bool)
        return jnp.min(jnp.where(is_out, place, count), axis=0)

    def parents(self, codes: Array) -> Array:
        """For one tree, the place of each node's parent. The root has itself."""
        levels, count = self.levels(codes)[:-1], len(codes)
        place = lax.broadcasted_iota(np.int32, (count, count), 0)
        is_open = (levels[:, None] <= levels[None]) & np.tri(count, count, -1, bool).T
        return jnp.max(jnp.where(is_open, place, 0), axis=0)

    def has_gain(self, codes: Array) -> Array:
        """For one tree, which gains are free (Obuchowicz 2003, section 6.3).

        They are those of all nodes but sums and the operands of products and quotients.
        """
        is_factor = take(self.is_named(codes, PRODUCTS), self.parents(codes))
        is_factor &= np.arange(len(codes)) > 0
        return (codes != EMPTY) & ~self.is_named(codes, SUMS) & ~is_factor


def _is_among(codes: Any, chosen: Sequence[int]) -> Any:
    found = codes < 0
    for code in chosen:
        found = found | (codes == code)
    return found
