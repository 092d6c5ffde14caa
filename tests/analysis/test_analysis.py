import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import stats

import jaxevo as je
from jaxevo.analysis.summary import Tally
from jaxevo.analysis.survival import TimeCounts


@pytest.fixture(scope="module")
def results():
    return je.sweep(
        sigma=[0.01, 0.05, 0.2], x0=je.axis({"a$^$": [1, 0], "b": [1.5, 0]}), runs=60, epochs=300
    )


def test_intervals_equal_scipy(results):
    for (sigma, x0), row in je.summarize(results).iterrows():
        cell = results.sel(sigma=sigma, x0=x0)
        rate = stats.binomtest(int(cell.success.sum()), 60).proportion_ci(method="wilson")
        assert (row.success_low, row.success_high) == pytest.approx(tuple(rate))
        assert row.mean_epochs == pytest.approx(float(cell.epochs_run.mean()))
        best = stats.ttest_1samp(cell.best_value.values.astype(float), 0).confidence_interval()
        assert (row.best_low, row.best_high) == pytest.approx(tuple(best))


def test_a_tally_in_pieces_equals_the_whole(results):
    cell = results.sel(sigma=0.05, x0="b")
    tally = Tally(cell, [])
    for piece in np.array_split(np.arange(60), 7):
        tally.add({name: v.values[piece] for name, v in cell.items()} | {"cell": 0 * piece})
    pd.testing.assert_frame_equal(tally.table(), je.summarize(cell))


def test_the_plot_shows_the_table(results):
    figure = je.plot(results)
    figure.savefig(io.BytesIO())
    line = figure.axes[1].containers[1].lines[0]
    assert list(line.get_xdata()) == [0.01, 0.05, 0.2]
    np.testing.assert_allclose(
        np.array(line.get_ydata(), float), results.epochs_run.sel(x0="b").mean("run")
    )
    assert [t.get_text() for t in je.plot(results, x="x0").axes[0].get_xticklabels()] == [
        "a$^$",
        "b",
    ]
    assert len(je.plot(results.isel(sigma=1, x0=0)).axes[0].containers) == 1


def test_censored_times_equal_scipy():
    generator, counts = np.random.default_rng(0), TimeCounts()
    time, limit = generator.geometric(0.02, 300), generator.choice([30, 90], 300)
    for part in np.array_split(np.arange(300), 3):
        counts.add(0 * part, np.minimum(time, limit)[part], (time <= limit)[part])
    theirs = stats.ecdf(stats.CensoredData.right_censored(np.minimum(time, limit), time > limit)).sf
    low, high = theirs.confidence_interval(method="log-log")
    expected = np.stack([theirs.probabilities, low.probabilities, high.probabilities], axis=1)
    np.testing.assert_allclose(counts.curves()[["searching", "low", "high"]], expected)
    assert counts.medians(2)["searching"].tolist() == [
        theirs.quantiles[theirs.probabilities <= 0.5][0],
        np.inf,
    ]


def test_expected_running_time_and_its_interval(results):
    cell, row = results.sel(sigma=0.05, x0="b"), je.summarize(results).loc[0.05, "b"]
    assert row.expected_evaluations == pytest.approx(
        float(cell.evaluations.sum() / cell.success.sum())
    )
    resampled = stats.bootstrap(
        (cell.evaluations.values, cell.success.values),
        lambda cost, won, axis: cost.sum(axis) / won.sum(axis),
        paired=True,
        rng=0,
    )
    assert (row.expected_low, row.expected_high) == pytest.approx(
        resampled.confidence_interval, rel=0.08
    )


def test_rank_tests_effects_and_holm(results):
    table = je.compare(results, "sigma")
    row = table.loc["b"].set_index(["first", "second"]).loc["0.05", "0.2"]
    slow, fast = (
        results.evaluations.where(results.success, 1e9).sel(x0="b", sigma=s).values
        for s in (0.05, 0.2)
    )
    assert row.p == pytest.approx(stats.mannwhitneyu(slow, fast).pvalue)
    assert row.effect == pytest.approx(
        np.mean((slow[:, None] < fast) + (slow[:, None] == fast) / 2)
    )
    assert row.better == "0.2"
    ascending = table.sort_values("p")
    np.testing.assert_allclose(
        ascending.p_holm, np.maximum.accumulate(ascending.p * np.arange(6, 0, -1))
    )
    assert je.compare(results, "sigma", on="best_value").better.iloc[0] == "0.05"


def test_a_longer_limit_alone_wins_no_test():
    table = je.compare(je.sweep(sigma=0.05, epochs=[100, 3000], runs=300), "epochs")
    assert (table.effect.item(), table.better.item()) == (0.5, "")


def test_heat_map_and_run_times_show_the_results(results):
    image = je.plots.heat_map(results, "sigma", "x0", "success_rate").axes[0].images[0]
    np.testing.assert_allclose(image.get_array(), results.success.mean("run").T)
    line = je.plots.run_times(results.sel(x0="b"), "epochs").axes[0].lines[1]
    assert line.get_ydata()[-1] == pytest.approx(
        float(results.success.sel(x0="b", sigma=0.05).mean())
    )


def test_convergence_keeps_finished_runs_in_the_band():
    results = je.sweep(sigma=0.1, runs=21, trace="best_so_far")
    line = je.plots.convergence(results).axes[0].lines[0]
    assert line.get_ydata()[-1] == pytest.approx(float(results.best_value.median()))


@pytest.mark.slow
def test_a_path_over_a_moving_landscape_and_its_animation(tmp_path):
    run = je.replay(
        je.sweep(problem="circling-peak", sigma=0.2, breadth=0.5, runs=3, epochs=90), run=2
    )
    panel = je.plots.path(run).axes[0]
    np.testing.assert_allclose(panel.lines[0].get_xydata(), run.trace_position, atol=1e-5)
    heights, (left, right, low, high) = panel.images[0].get_array(), panel.images[0].get_extent()
    row, column = np.unravel_index(heights.argmax(), heights.shape)
    assert (left + column / 159 * (right - left), low + row / 159 * (high - low)) == pytest.approx(
        (1, 1), abs=0.02
    )
    je.plots.animate(run, frames=3).save(tmp_path / "run.gif", writer="pillow")
    with Image.open(tmp_path / "run.gif") as image:
        assert image.n_frames == 3


@pytest.mark.slow
def test_a_report_on_cases_beside_an_axis(tmp_path):
    results = je.sweep(cases=[{"sigma": 0.05}, {"sigma": 0.1, "dim": 5}], epochs=[50, 90], runs=10)
    assert je.compare(results, "case").index.tolist() == [50, 90]
    je.report(results, tmp_path / "page.html")
    assert "Pairwise tests" in (tmp_path / "page.html").read_text()


def test_a_cell_without_a_criterion_has_no_success_rate(tmp_path):
    problems = je.axis({"saddle": "saddle", "own": lambda x: (x**2).sum()})
    mixed = je.sweep(problem=problems, x0=[1.0, 0.0], sigma=0.2, runs=8, epochs=200, out=tmp_path)
    for table in (je.summarize(mixed), je.summarize(tmp_path)):
        assert table.success_rate["saddle"] == 1
        assert table.loc["own", ["success_rate", "mean_epochs"]].isna().all()
