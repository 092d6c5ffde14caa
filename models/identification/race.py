"""Later rounds: ever fewer candidates, trained ever longer on ever more of the data."""

import math
from collections.abc import Sequence

from jaxevo.models.identification.efforts import Effort
from jaxevo.models.training.workshop import Candidate, Workshop, best_first, varied

_DECAYS, _DECAYS_FOR_LONG_RECORDS = (0.01, 1.0, 10.0, 100.0), (0.1,)
_FEWEST_ITERATIONS, _LONG_RECORD = 5, 30_000


def race(
    shop: Workshop, scouted: Sequence[Candidate], effort: Effort, work: float
) -> list[Candidate]:
    """Candidates worth a last look, the most promising first. `scouted` share their windows."""
    leaders = best_first(scouted)
    is_long = len(shop.windows) * shop.windows.length > _LONG_RECORD
    decays = _DECAYS_FOR_LONG_RECORDS if is_long else _DECAYS
    variants = [
        c.tuned(decay=decay) for c in varied(leaders, 2)[: 4 * effort.finalists] for decay in decays
    ]
    first = max(shop.windows.length * leaders[0].seen, 4096)
    tuned = _round(shop, variants, 40, first, 0.35 * work)
    # A whitened fit may have found the right valley and still leave slow errors.
    both = [(c, c.tuned(whitening=0))[: 1 + bool(c.fit.whitening)] for c in varied(tuned, 2)]
    longer = _round(
        shop, [c for pair in both for c in pair], effort.iterations // 4, 2 * first, 0.3 * work
    )
    longest = _round(shop, varied(longer, 1), effort.iterations, 8 * first, 0.35 * work)
    ranked = [*longest, *longer, *tuned, *leaders]
    # Errors on the same windows can be compared, whatever the round.
    return sorted(ranked, key=lambda candidate: (-candidate.seen, candidate.error))


def _round(
    shop: Workshop, entrants: Sequence[Candidate], iterations: int, samples: int, work: float
) -> list[Candidate]:
    count = shop.windows_for(samples)
    chosen = affordable(shop, entrants, iterations, count, work, fewest=2)
    iterations = min(iterations, iterations_within(shop, chosen, count, work))
    return best_first(shop.train(chosen, iterations, count))


def affordable(
    shop: Workshop,
    entrants: Sequence[Candidate],
    iterations: int,
    count: int,
    work: float,
    fewest: int,
) -> list[Candidate]:
    """Those of `entrants`, in order, that `work` still pays for."""
    chosen: list[Candidate] = []
    for candidate in entrants:
        cost = shop.work(candidate.host, iterations, count)
        if cost <= work or len(chosen) < fewest:
            chosen.append(candidate)
            work -= cost
    return chosen


def iterations_within(shop: Workshop, chosen: Sequence[Candidate], count: int, work: float) -> int:
    each = sum(shop.work(candidate.host, 1, count) for candidate in chosen)
    return max(math.ceil(work / each), _FEWEST_ITERATIONS)
