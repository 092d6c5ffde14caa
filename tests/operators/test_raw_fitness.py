"""Raw fitness selects nothing where all values are negative, and that is said."""

import warnings
from pathlib import Path

import pytest
from jax import numpy as jnp

import jaxevo as je

SETTINGS = {"x0": [1.0, 1.0], "maximize": True, "epochs": 5}
CAUSE = "negative at every point that {} tried. fitness='raw'"


def hill(x, top=-1.0):
    return top - jnp.sum(x**2)


@pytest.mark.slow
def test_a_sweep_counts_just_the_runs_concerned():
    with pytest.warns(UserWarning, match=CAUSE.format("4 runs")):
        je.sweep("esss", hill, top=[-1.0, 9.0], fitness=["raw", "rank"], runs=4, **SETTINGS)


@pytest.mark.slow
def test_raw_fitness_is_found_in_a_chain_and_on_an_island():
    ring = je.algorithms.islands([je.algorithms.esss_ip(fitness="raw")] * 2)
    with pytest.warns(UserWarning, match=CAUSE.format("2 runs")):
        je.sweep(ring, hill, runs=2, **SETTINGS)


def test_a_single_run():
    with pytest.warns(UserWarning, match=CAUSE.format("the run")):
        je.run("esss", hill, 0, fitness="raw", **SETTINGS)


def test_ask_and_tell():
    optimizer = je.Optimizer("esss", x0=[1.0, 1.0], maximize=True, fitness="raw")
    with pytest.warns(UserWarning, match=CAUSE.format("the run")):
        optimizer.tell([hill(x) for x in optimizer.ask()])


def test_the_command_line_also_when_it_resumes(jaxevo):
    Path("below_zero.py").write_text("def hill(x):\n    return -1 - (x**2).sum()\n")
    options = "--x0 1,1 --maximize --fitness raw --runs 4 --epochs 5 --out results"
    for _ in range(2):
        with pytest.warns(UserWarning, match=CAUSE.format("4 runs")):
            assert jaxevo(f"sweep --problem below_zero:hill {options}")[0] == 0


def test_constraints_select_by_rank_and_get_no_warning():
    with warnings.catch_warnings(action="error", category=UserWarning):
        je.sweep("esss", hill, fitness="raw", constraints=lambda x: x[0] - 9, runs=2, **SETTINGS)
