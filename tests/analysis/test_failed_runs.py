"""`compare` ranks failed runs by their best values."""

import numpy as np
import pytest
from jax import numpy as jnp

import jaxevo as je

RUNS = 12


@pytest.fixture(scope="module")
def failed():
    """No run succeeds, and the step of 0.3 gets much further than that of 0.001."""
    results = je.sweep(
        "esss",
        lambda x: jnp.sum(x**2),
        x0=[3.0, 3.0],
        sigma=[0.001, 0.3],
        target=-1,
        budget=1000,
        runs=RUNS,
    )
    assert not results.success.any()
    return results


def with_success(results, sigma, evaluations):
    """`results` in which run 0 of that sigma succeeds."""
    changed = results.copy(deep=True)
    changed.success.loc[sigma, 0] = True
    changed.success_evaluations.loc[sigma, 0] = evaluations
    return changed


@pytest.mark.parametrize("on", [None, "epochs"])
def test_the_better_values_win(failed, on):
    row = je.compare(failed, "sigma", on).iloc[0]
    assert (row.effect, row.better) == (0, "0.3")


def test_the_higher_values_win_when_maximising(failed):
    assert je.compare(failed.assign_coords(direction=-failed.direction), "sigma").effect.item() == 1


def test_one_success_beats_every_failure_and_hides_no_winner(failed):
    row = je.compare(with_success(failed, 0.001, 500), "sigma").iloc[0]
    assert (row.effect, row.better) == (pytest.approx(1 / RUNS), "0.3")


@pytest.mark.parametrize("flaw", ["best_value", "violation"])
def test_runs_without_a_usable_value_come_last(failed, flaw):
    results = failed.assign(violation=0 * failed.best_value).copy(deep=True)
    results[flaw].loc[0.3] = np.nan if flaw == "best_value" else 1
    assert je.compare(results, "sigma").better.item() == "0.001"


def test_a_case_wins_by_its_values_but_not_by_a_longer_limit():
    cases = [{"sigma": s, "epochs": e} for s, e in ((0.001, 5), (0.02, 5), (0.001, 40))]
    results = je.sweep(problem="ackley", cases=cases, target=-1, runs=RUNS)
    assert (je.compare(results, "case").effect == 0.5).tolist() == [False, True, True]


@pytest.mark.slow
def test_several_objectives_are_ranked_by_hypervolume():
    results = je.sweep(
        "nsga2",
        "zdt1",
        dim=3,
        pop_size=8,
        mutation_rate=[0, 0.3],
        crossover_rate=0,
        epochs=40,
        runs=RUNS,
    )
    assert je.compare(results, "mutation_rate", "evaluations").better.tolist()[0] == "0.3"
