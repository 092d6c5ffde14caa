"""First trees from least squares: sums of products, with or without a quotient of such sums."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxevo.trees import Grammar

_MOST_TERMS, _MOST_DENSE, _MOST_ROWS, _HIGHEST_DEGREE = 2500, 480, 1024, 5
_MOST_PAIRS, _MOST_RELEVANT, _LONGEST_DENOMINATOR = 12_000, 7, 6
# The variables that a product multiplies.
Term = tuple[int, ...]


class _Fit(NamedTuple):
    columns: list[int]
    weights: np.ndarray
    error: float


def first_trees(grammar: Grammar, rows: np.ndarray, target: np.ndarray) -> list[np.ndarray]:
    """Individuals of one tree: for each number of terms, the best polynomial and quotient."""
    stride = -(-len(rows) // _MOST_ROWS) or 1
    rows, target = rows[::stride], target[::stride]
    usable = np.flatnonzero(np.asarray(grammar.odds)[0, grammar.first_leaf : grammar.constant])
    most = min(grammar.parameters, len(rows) // 3)
    if not (grammar.code("+") and most):
        return []
    found = []
    relevance = dict.fromkeys(usable.tolist(), 0.0)
    highest = _HIGHEST_DEGREE if grammar.code("*") else 1
    pairs = _degree(len(usable), min(highest, 2), _MOST_PAIRS)
    for degree in range(1, max(_degree(len(usable), highest, _MOST_TERMS), pairs) + 1):
        terms = _terms(list(relevance), degree)
        path = _path(_columns(rows, terms), target, most)
        found += [
            (_sum(terms, fit), ("sum", len(fit.columns), degree > 1), fit.error) for fit in path
        ]
        for fit in path:
            for variable in {v for column in fit.columns for v in terms[column]}:
                relevance[variable] += degree
    if grammar.code("/") and grammar.code("*") and most > 3:
        ranked = sorted(relevance, key=lambda variable: -relevance[variable])
        for count in range(1, min(len(ranked), _MOST_RELEVANT) + 1):
            found += _with_quotients(rows, target, sorted(ranked[:count]), most)
    best = {}
    for tree, kind, _ in sorted(found, key=lambda one: -one[2]):
        if _nodes(tree) <= grammar.most_nodes:
            best[kind] = tree
    return [grammar.written(tree) for tree in best.values()]


def _with_quotients(
    rows: np.ndarray, y: np.ndarray, variables: list[int], most: int
) -> Iterator[Any]:
    """Q + R / D. With N in place of Q D + R, y D = N is linear, and gives D."""
    terms = _terms(
        variables, _degree(len(variables), _HIGHEST_DEGREE, min(_MOST_DENSE, len(y) // 2))
    )
    columns = _columns(rows, terms)
    basis = np.linalg.qr(columns / (np.linalg.norm(columns, axis=0) + 1e-300))[0]
    products = y[:, None] * columns[:, : len(_terms(variables, 2))]
    products -= basis @ (basis.T @ products)
    path = _path(-products[:, 1:], products[:, 0], min(_LONGEST_DENOMINATOR, most - 3))
    if not path:
        return
    fit = min(path, key=lambda fit: np.log(fit.error + 1e-20) + 0.2 * len(fit.columns))
    below = _Fit([0, *(c + 1 for c in fit.columns)], np.append(1, fit.weights), 0)
    denominator = columns[:, below.columns] @ below.weights
    if np.ptp(np.sign(denominator)) and fit.error > 1e-16:
        return  # a pole among the data
    both = np.hstack([columns, columns / denominator[:, None]])
    for fit in _path(both, y, most - len(below.columns) - 1):
        places = np.array(fit.columns)
        plain, above = (
            _Fit((places[own] % len(terms)).tolist(), fit.weights[own], 0)
            for own in (places < len(terms), places >= len(terms))
        )
        if above.columns:
            # A single factor's gain belongs to the quotient.
            gain = float(above.weights[0]) if len(above.columns) == 1 else 1.0
            tree: Any = (gain, ("/", _sum(terms, above), _sum(terms, below)))
            tree = ("+", _sum(terms, plain), tree) if plain.columns else tree
            yield tree, ("quotient", len(places), len(below.columns)), fit.error


def _degree(variables: int, highest: int, most_terms: int) -> int:
    fitting = [d for d in range(1, highest + 1) if math.comb(variables + d, d) <= most_terms]
    return max(fitting, default=1)


def _terms(variables: Sequence[int], degree: int) -> list[Term]:
    """From the constant up."""
    products = itertools.combinations_with_replacement
    return [term for power in range(degree + 1) for term in products(variables, power)]


def _columns(rows: np.ndarray, terms: list[Term]) -> np.ndarray:
    made: dict[Term, np.ndarray] = {(): np.ones(len(rows))}
    for term in terms[1:]:
        made[term] = made[term[:-1]] * rows[:, term[-1]]
    return np.array(list(made.values())).T


def _path(columns: np.ndarray, target: np.ndarray, most: int) -> list[_Fit]:
    """Sparse fits of each size: forward selection of twice `most`, then backward elimination."""
    scales = np.linalg.norm(columns, axis=0) + 1e-300
    columns = columns / scales
    left, basis, chosen = np.ones(len(scales)), np.zeros((len(target), 0)), list[int]()
    slopes, residual = target @ columns, target
    while len(chosen) < min(2 * most, len(target) // 2) and left.max(initial=0) > 1e-10:
        # Of equal columns, the first is the simplest.
        gains = np.where(left > 1e-10, slopes**2 / np.maximum(left, 1e-10), -1)
        chosen.append(int(np.argmax(gains >= gains.max() * (1 - 1e-6))))
        new = columns[:, chosen[-1]]
        for _ in range(2):
            new = new - basis @ (new @ basis)
        new /= np.linalg.norm(new) + 1e-300
        basis, shares = np.column_stack([basis, new]), new @ columns
        left, slopes = left - shares**2, slopes - shares * (new @ residual)
        left[chosen[-1]], residual = 0, residual - new * (new @ residual)
        if residual @ residual < 1e-22 * (target @ target):
            break
    path, triangle, projected = [], basis.T @ columns[:, chosen], target @ basis
    while chosen:
        inverse = np.linalg.pinv(triangle)
        weights = inverse @ projected
        if len(chosen) <= most:
            error = residual @ residual + np.sum((triangle @ weights - projected) ** 2)
            path.append(_Fit(list(chosen), weights / scales[chosen], error / len(target)))
        weakest = int(np.argmin(weights**2 / (np.sum(inverse**2, axis=1) + 1e-300)))
        triangle = np.delete(triangle, weakest, axis=1)
        del chosen[weakest]
    return path


def _sum(terms: list[Term], fit: _Fit) -> Any:
    factors: Any = (terms[column] or [None] for column in fit.columns)
    products = (functools.reduce(lambda a, b: ("*", a, b), own) for own in factors)
    weighted: Any = zip(fit.weights.tolist(), products, strict=True)
    return functools.reduce(lambda a, b: ("+", a, b), weighted)


def _nodes(tree: Any) -> int:
    if not isinstance(tree, tuple):
        return 1
    return isinstance(tree[0], str) + sum(map(_nodes, tree[1:]))
