"""The last step: refit the best on all the data, compare them, and choose."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from jaxevo.engine.cores import on_every_core
from jaxevo.models.choice import EXACT
from jaxevo.models.identification.efforts import Effort
from jaxevo.models.identification.linear_stage import Stage
from jaxevo.models.identification.race import affordable, iterations_within
from jaxevo.models.training.windows import held_out_samples
from jaxevo.models.training.workshop import Candidate, Workshop, varied

_REFITTING, _PROBE_SAMPLES, _PROBE_PIECES = 30, 4096, 24
_MEMBERS, _COMMITTEE_WITHIN = 6, 4.0
_HUGE, _PULSE = 1e100, 0.2
_SMALLER, _BEYOND_RANGE, _SHORT_VALIDATION = 0.7, 0.5, 1000


@dataclass(frozen=True, eq=False)
class Finalist:
    """One network, or several to be averaged, each fitted to all the data.

    Attributes:
        errors: The held-out errors from before that fit, in order of time.
        response: The free run on inputs that resemble the data's.
        disagreement: The mean square by which that differs from the best models' median.
    """

    members: tuple[Candidate, ...]
    errors: np.ndarray
    response: np.ndarray = field(default_factory=lambda: np.zeros(0))
    disagreement: float = 0.0

    @classmethod
    def of(cls, validated: Candidate, refitted: Candidate, stage: Stage) -> "Finalist":
        """Scored on whole records, since the state of each window could hide a drift."""
        simulator, parts = validated.simulator(), []
        held_out = held_out_samples(list(map(len, stage.records)), stage.longest)
        for (record, start, _), x in zip(stage.spans, validated.fit.states, strict=True):
            if start == 0:
                u, y = stage.pairs[record]
                estimate = np.nan_to_num(simulator.run(x, u), nan=_HUGE).clip(-_HUGE, _HUGE)
                parts.append((y - estimate)[held_out[record] & np.isfinite(y).any(axis=1)])
        return cls((refitted,), np.concatenate(parts))

    @property
    def size(self) -> int:
        return sum(member.size for member in self.members)

    @property
    def error(self) -> float:
        return float(np.nan_to_num(np.nanmean(self.errors**2), nan=np.inf))

    @property
    def risk(self) -> float:
        """The error to expect on new inputs. A short validation misses wild extrapolation."""
        return self.error + self.disagreement


def hold_finals(
    stage: Stage,
    ranked: Sequence[Candidate],
    effort: Effort,
    work: float,
    random: np.random.Generator,
    averaging: bool,
) -> list[Finalist]:
    """The linear baseline, then the other finalists."""
    shop, count = stage.shop, len(stage.shop.windows)
    entrants = [stage.baseline, *_interleaved(ranked, effort.finalists)]
    entrants = affordable(shop, entrants, _REFITTING // 3, count, work / 2, fewest=2)
    iterations = min(_REFITTING, iterations_within(shop, entrants, count, work / 2))
    behind = [candidate for candidate in entrants if candidate.seen < count]
    caught_up = dict(zip(behind, shop.train(behind, iterations), strict=True))
    entrants = [caught_up.get(candidate, candidate) for candidate in entrants]

    whole = Workshop(shop.windows.with_all_fitted(), lambda _, work: shop.report(None, work))
    refitted = whole.train([candidate.tuned() for candidate in entrants], iterations)
    probe = _probe(stage, random)

    def finalist(pair: tuple[Candidate, Candidate]) -> Finalist:
        response = pair[1].simulator().run(pair[1].fit.states[0], probe)
        response = np.where(np.abs(response) < _HUGE, response, np.nan)
        return replace(Finalist.of(*pair, stage), response=response)

    finalists = list(on_every_core(finalist, zip(entrants, refitted, strict=True)))
    # Among so many candidates the very best were partly lucky, so the third sets the standard.
    least = max(sorted(one.error for one in finalists[1:] or finalists)[:3])
    # An integrator sums small drifts of the plant, so sound models lie further apart.
    within = _COMMITTEE_WITHIN ** (2 if "integrators" in stage.shared else 1)
    committee = [one for one in finalists if one.error <= within * least]
    median = np.ma.median(np.ma.masked_invalid([one.response for one in committee]), 0).filled(
        np.nan
    )

    # Beyond the outputs' range the probe is no usual input, and a long validation needs no probe.
    y, margin = shop.windows.y, _BEYOND_RANGE
    is_usual = (median > y.min(axis=(0, 1)) - margin) & (median < y.max(axis=(0, 1)) + margin)
    is_usual[: len(probe) // 20] = False
    weight = 1 / (1 + len(finalists[0].errors) / _SHORT_VALIDATION) / max(is_usual.sum(), 1)

    def judged(members: Sequence[Finalist]) -> Finalist:
        errors, response = (
            np.mean([getattr(m, n) for m in members], 0) for n in ("errors", "response")
        )
        gap = np.nan_to_num(weight * np.sum((response - median)[is_usual] ** 2), nan=np.inf)
        gap = gap if np.isfinite(response).all() else np.inf
        gap = 0.0 if np.nanmean(errors**2) < EXACT else gap  # it is the others that stray
        return Finalist(tuple(m.members[0] for m in members), errors, response, float(gap))

    finalists = [judged([one]) for one in finalists]
    if averaging and len(committee) >= _MEMBERS:
        finalists.append(judged(sorted(finalists, key=lambda one: one.risk)[:_MEMBERS]))
    return finalists


def _interleaved(ranked: Sequence[Candidate], leaders: int) -> list[Candidate]:
    """The leaders of different lines, with the best of ever smaller sizes and of each family."""
    others, size = dict[str | int, Candidate](), np.inf
    for candidate in ranked:
        others.setdefault(candidate.family, candidate)
        if candidate.size < _SMALLER * size:
            size, others[candidate.size] = candidate.size, candidate
    order = {candidate: 2 * i + 1.5 for i, candidate in enumerate(others.values())}
    order |= {c: min(i, order.get(c, i)) for i, c in enumerate(varied(ranked, 1)[:leaders])}
    return sorted(order, key=order.__getitem__)


def _probe(stage: Stage, random: np.random.Generator) -> np.ndarray:
    """The inputs backwards, then pieces of them in a random order.

    Those would send an integrator far away, so it gets the inputs with random pulses that cancel.
    """
    if "integrators" in stage.shared:
        _, start, stop = stage.spans[0]
        u = stage.shop.windows.u[0, : stop - start]
        heights = random.normal(0, _PULSE, (_PROBE_PIECES, 1, u.shape[1])) * [[1], [-1]]
        return u + heights.reshape(-1, u.shape[1])[np.arange(len(u)) * 2 * _PROBE_PIECES // len(u)]
    u = np.concatenate([u for u, _ in stage.pairs])
    length = min(len(u), _PROBE_SAMPLES)
    starts = random.integers(len(u), size=_PROBE_PIECES)
    return np.vstack(
        [u[:length][::-1], u[(starts[:, None] + np.arange(length // 8)).ravel() % len(u)]]
    )
