"""Trees as nested tuples, and as SymPy's expressions."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy

from jaxevo.trees.functions import PRODUCTS, SUMS, Function
from jaxevo.trees.grammar import Grammar

DIGITS = 12


def _truth(relation: Any) -> Any:
    return lambda a, b: sympy.Piecewise((1, relation(a, b)), (0, True))


_IN_SYMPY = {
    "add": operator.add,
    "subtract": operator.sub,
    "negative": operator.neg,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "pow": operator.pow,
    "abs": sympy.Abs,
    "maximum": sympy.Max,
    "minimum": sympy.Min,
    "expm1": lambda a: sympy.exp(a) - 1,
    "log1p": lambda a: sympy.log(1 + a),
    "less": _truth(sympy.Lt),
    "less_equal": _truth(sympy.Le),
    "equal": _truth(sympy.Eq),
    "not_equal": _truth(sympy.Ne),
    "where": lambda test, a, b: sympy.Piecewise((a, sympy.Ne(test, 0)), (b, True)),
}


class Node(NamedTuple):
    """A function with its operands, or a variable by its number; the last number stands for 1."""

    symbol: Function | int
    gain: float | None
    operands: tuple["Node", ...]


def nested(grammar: Grammar, x: Any) -> list[Node]:
    """The trees of the individual `x`. A gain that the rules fix is None."""

    def read(nodes: Iterator[tuple[int, float]], is_factor: bool) -> Node:
        code, gain = next(nodes)
        if code >= grammar.first_leaf:
            return Node(code - grammar.first_leaf, None if is_factor else gain, ())
        own = grammar.functions[code - 1]
        operands = tuple(read(nodes, own.name in PRODUCTS) for _ in range(own.arity))
        return Node(own, None if is_factor or own.name in SUMS else gain, operands)

    trees = zip(*grammar.unpack(np.asarray(x, float))[:2], strict=True)
    return [read(zip(codes.tolist(), gains.tolist(), strict=True), False) for codes, gains in trees]


def expression(tree: Node, variables: Sequence[Any]) -> Any:
    """The tree in terms of `variables`, simplified."""
    if isinstance(tree.symbol, int):
        value = [*variables, sympy.S.One][tree.symbol]
    else:
        operands = [expression(operand, variables) for operand in tree.operands]
        if tree.symbol.name == "/":
            size, rest = _monic(operands[1])
            operands = [operands[0] / size, rest]
        (value,) = tree.symbol.formula.follow(operands, _in_sympy, number)
    return shorter(value if tree.gain is None else sympy.Float(tree.gain) * value)


def rounded(formula: Any, digits: int = DIGITS) -> Any:
    """With numbers of so many digits, and whole ones as integers."""
    numbers = formula.atoms(sympy.Float)
    return formula.xreplace({n: number(float(f"{float(n):.{digits}g}")) for n in numbers})


def as_text(formula: Any) -> str:
    return str(sympy.sstr(formula, full_prec=False))


def _in_sympy(name: str, *operands: Any) -> Any:
    return (_IN_SYMPY.get(name) or getattr(sympy, name))(*operands)


def number(value: float) -> Any:
    is_whole = float(value).is_integer() and abs(value) < 1e6
    return sympy.Integer(value) if is_whole else sympy.Float(value)


def _monic(denominator: Any) -> tuple[Any, Any]:
    """A number, and the denominator over it, whose constant or else largest term then has 1."""
    terms = [term.as_coeff_Mul() for term in sympy.Add.make_args(denominator)]
    largest = max(abs(factor) for factor, _ in terms)
    size, first = max(
        terms, key=lambda t: (t[1] == 1 and bool(abs(t[0]) > 1e-6 * largest), abs(t[0]))
    )
    if not size:
        return 1, denominator
    return size, sympy.Add(*(rest if rest == first else n / size * rest for n, rest in terms))


def shorter(formula: Any) -> Any:
    """With its outer products multiplied out, unless that takes more numbers."""
    products = []
    for term in sympy.Add.make_args(formula):
        above, below = sympy.fraction(term)
        sums = [len(f.args) for f in sympy.Mul.make_args(above) if f.is_Add]
        if np.prod(sums) > 64:
            products.append(term)
        elif below == 1:
            products.append(sympy.expand_mul(above, deep=False))
        else:
            products.append(sympy.expand_mul(above, deep=False) / below)
    expanded = sympy.Add(*products)
    return expanded if expanded.count(sympy.Float) <= formula.count(sympy.Float) else formula
