"""Finding how long each input takes to reach the outputs."""

from collections.abc import Sequence

import numpy as np

from jaxevo.models.data.regression import Pair, flat, regress, snippets
from jaxevo.models.data.timing import filled

LONGEST_DELAY = 200
_LEAST_SURPRISE = 0.004
_OUTPUT_LAGS, _INPUT_LAGS, _ROWS = 6, 5, 5000


def find_delays(records: Sequence[Pair]) -> np.ndarray:
    """For each input, how many of its newest lags an ARX model can spare.

    A scan finds the lags that explain the most. Earlier ones stay if they, or their squares, add
    anything significant: too long a delay cannot be undone, and too short a one only costs states.
    """
    inputs = records[0][0].shape[1]
    reach = min(LONGEST_DELAY, max(len(u) for u, _ in records) // 8)
    signals = [
        np.hstack([u, filled(y), np.isnan(y).any(axis=1, keepdims=True)]) for u, y in records
    ]
    # Newest first.
    lags = snippets(signals, reach + _OUTPUT_LAGS + 1, _ROWS)[:, ::-1]
    lags = lags[lags[:, 0, -1] == 0, :, :-1]
    u, y, delays = lags[:, :, :inputs], lags[:, :, inputs:], np.zeros(inputs, int)
    past = np.hstack([flat(y[:, 1 : _OUTPUT_LAGS + 1]), np.ones((len(y), 1))])
    if len(y) < 3 * (past.shape[1] + inputs * _INPUT_LAGS):
        return delays
    strongest = delays.copy()
    for i in list(range(inputs)) * min(inputs, 2):
        others = (u[:, d : d + _INPUT_LAGS, j] for j, d in enumerate(strongest) if j != i)
        known, own = np.hstack([past, *others]), u[:, :, i]
        rest = np.hstack([y[:, 0], own, own**2])
        rest -= known @ regress(known, rest)
        strongest[i], delays[i] = _scan(rest.T @ rest, len(rest), y.shape[2], reach)
    return delays


def _scan(gram: np.ndarray, rows: int, outputs: int, reach: int) -> tuple[int, int]:
    """The first of the strongest lags, and the first significant one.

    `gram` is that of the outputs, the input's lags and their squares, with all else regressed out.
    """
    lags = (len(gram) - outputs) // 2

    def criterion(plain: Sequence[int], squared: Sequence[int] = ()) -> float:
        """Schwarz's, for these lags."""
        used = outputs + np.array([*plain, *(lags + lag for lag in squared)], int)
        link, own = gram[used, :outputs], gram[np.ix_(used, used)]
        solved = np.linalg.solve(own + 1e-9 * rows * np.eye(len(used)), link)
        left = np.maximum(np.diag(gram)[:outputs] - np.sum(link * solved, axis=0), 1e-12 * rows)
        return float(rows * np.log(left).sum() + len(used) * (outputs + 1) * np.log(rows))

    scores = [criterion(range(d, d + _INPUT_LAGS)) for d in range(reach + 1)]
    strongest = int(np.argmin(scores))
    if scores[strongest] > criterion([]):
        return 0, 0
    best = list(range(strongest, strongest + _INPUT_LAGS))
    for lag in range(best[-1]):
        later = [other for other in best if other > lag]
        options = (criterion([lag, *later], later), criterion(later, [lag, *later]))
        if min(options) < criterion(later, later):
            return strongest, lag
    return strongest, best[-1]


def is_broadband(records: Sequence[Pair], which: np.ndarray) -> bool:
    """Whether the inputs `which` change abruptly enough to show when the outputs answer."""
    lags = snippets([u[:, which] for u, _ in records], _INPUT_LAGS, _ROWS)
    surprises = (
        own[:, -1] - own[:, :-1] @ regress(own[:, :-1], own[:, -1])
        for own in lags.transpose(2, 0, 1)
    )
    return all(np.var(surprise) > _LEAST_SURPRISE for surprise in surprises)
