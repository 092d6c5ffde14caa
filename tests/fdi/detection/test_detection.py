"""Detectors: false alarms, detection, isolation, streams, files and commands."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.stats import norm

import jaxevo as je
from jaxevo import fdi, models
from jaxevo.fdi.detection.statistic import threshold
from jaxevo.models.plants import Bioreactor, ControlledThreeTank


def process(samples, seed=0, pole=0.9):
    """Three slow causes behind five signals, and a sixth that wanders."""
    random, mixing = np.random.default_rng(seed), np.random.default_rng(9).normal(size=(3, 5))
    causes = lfilter([1], [1, -pole], random.normal(size=(samples + 100, 3)), axis=0)[100:]
    table = pd.DataFrame(
        causes @ mixing + 0.3 * random.normal(size=(samples, 5)), columns=list("abcde")
    )
    stamps = pd.date_range("2026-03-01", periods=samples, freq="10s")
    return table.assign(
        a=table.a + 101_325, warmth=np.cumsum(random.normal(0.2, 1, samples)), time=stamps
    )


@pytest.fixture(scope="module")
def detector():
    return fdi.fit_detector(process(800))


@pytest.mark.parametrize("rate", [0.001, 0.01, 0.1])
def test_a_threshold_from_few_dependent_scores_keeps_its_rate(rate):
    noise = np.random.default_rng(0).normal(size=(300, 700))
    scores = lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], noise)[:, 200:]
    assert rate / 50 < np.mean([norm.sf(threshold(own, rate)) for own in scores]) < rate


@pytest.mark.parametrize("rate", [0.01, 0.1])
@pytest.mark.slow
def test_false_alarms_under_autocorrelation_and_drift(rate):
    logs = [process(2000, seed) for seed in range(6)]
    shares = [
        fdi.fit_detector(log[:600], rate, generators="linear").run(log[600:]).alarm.mean()
        for log in logs
    ]
    assert rate / 30 < np.mean(shares) < rate


@pytest.mark.parametrize("kind", ["bias", "drift", "stuck", "noise"])
def test_a_sensors_fault_is_found_blamed_and_not_forgotten(detector, kind):
    log, random = process(3000, 1), np.random.default_rng(2)
    sound = log.c[500:2500]
    faults = {"bias": sound + 4, "drift": sound + np.arange(2000) / 30, "stuck": sound.iloc[0]}
    log.loc[500:2499, "c"] = faults.get(kind, sound + random.normal(0, 4, 2000))
    table = detector.run(log)
    assert table.alarm[600:2500].mean() > 0.97
    assert table.suspect[600:2500].mode()[0] == "c"
    assert table.alarm[:500].mean() < 0.03 > table.alarm[2600:].mean()
    assert np.array_equal(table.alarm, table.score > detector.threshold)
    longest = detector.episodes(table).nlargest(1, "alarms").iloc[0]
    assert (500 <= longest.first_row < 600, longest.suspect) == (True, "c")


def damaged(log):
    log = log.drop(range(150, 200))
    log.loc[20:29, "b"], log.loc[60, list("abcde")] = np.nan, np.nan
    log.loc[100:, "d"] += 5
    return log


@given(st.lists(st.integers(0, 250), max_size=5))
def test_a_stream_gives_what_the_whole_record_does(detector, cuts):
    log, stream, edges = damaged(process(300, 3)), detector.stream(), [0, *sorted(cuts), 250]
    pieces = [stream.run(log.iloc[a:b]) for a, b in itertools.pairwise(edges)]
    pd.testing.assert_frame_equal(
        pd.concat(pieces), detector.run(log), rtol=1e-9, check_dtype=False
    )


def test_units_order_case_and_containers_change_nothing(detector):
    log, new = process(800), damaged(process(300, 3))
    expected = detector.run(new)
    assert expected.alarm[:100].mean() < 0.05
    assert detector.run(new.assign(b=1e200)).alarm[10:130].all()
    pd.testing.assert_frame_equal(
        detector.run(new.iloc[:, ::-1].rename(columns=str.upper)), expected
    )
    arrays = [1e-6 * own.drop(columns="time").to_numpy() for own in (log, new)]
    unnamed = fdi.fit_detector(arrays[0])
    np.testing.assert_allclose(unnamed.run(arrays[1][:150]).score, expected.score[:150], 1e-4, 1e-4)
    stream = unnamed.stream()
    assert pd.concat(stream.run(row) for row in arrays[1][:120]).suspect[119] == "x4"


def test_columns_that_are_no_signals_are_reported_and_bad_logs_refused(detector):
    log = process(300).assign(label=0, batch="A", row=range(300))
    with pytest.warns(models.DataWarning) as notes:
        assert fdi.fit_detector(log).outputs == [*"abcde", "warmth"]
    assert [str(note.message).split()[2] for note in notes] == ["batch", "row", "label"]
    log = process(300)
    with pytest.warns(models.DataWarning, match="b is missing"):
        detector.run(log.assign(b=np.nan))
    for action, cause in (
        (lambda: fdi.fit_detector(log[:50]), "100 to"),
        (lambda: fdi.fit_detector(log, 2), "false_alarm_rate"),
        (lambda: fdi.fit_detector(log, inputs="a", ignore="a"), "named twice"),
        (lambda: fdi.fit_detector(log.assign(b=["1.2.3", *log.b[1:]])), "'1.2.3'"),
        (lambda: detector.run(log.drop(columns="b")), "Unknown column 'b'"),
        (lambda: detector.run(log[::3]), "sampled every 30"),
        (lambda: detector.run(pd.concat([log, log])), "goes back"),
        (lambda: detector.run(np.ones((5, 3))), "Expected 7 columns"),
    ):
        with pytest.raises(je.UsageError, match=cause):
            action()


@pytest.mark.slow
def test_an_evolved_formula_finds_what_straight_lines_miss(tmp_path):
    def log(seed):
        a, b, noise = np.random.default_rng(seed).uniform(-1, 1, (3, 600))
        return pd.DataFrame({"a": a, "b": b, "c": a * b + 0.01 * noise})

    new = log(1)
    new.loc[300:, "c"] += 0.05
    fdi.fit_detector(log(0), effort="quick").save(tmp_path / "d")
    evolved, linear = fdi.load(tmp_path / "d"), fdi.fit_detector(log(0), generators="linear")
    assert evolved.run(new).alarm[:300].mean() < 0.03
    assert evolved.run(new).alarm[310:].mean() > 0.95 > 0.1 > linear.run(new).alarm[310:].mean()


@pytest.mark.slow
def test_faults_of_the_rig_are_found_named_and_grouped(tmp_path):
    rig = ControlledThreeTank()
    faults = {
        "leak": fdi.Fault("leak1", 5.0),
        "weak pump": fdi.Fault("q1", -5.0),
        "clog": fdi.Fault("a3", -0.25, mode="gain"),
        "sensor": fdi.Fault("h2", 1.5),
    }
    shown = {
        name: rig.log(300, noise=0.1, seed=i + 1, faults=f.replace(start=80))
        for i, (name, f) in enumerate(faults.items())
    }
    fitted = fdi.fit_detector(
        rig.log(1500, noise=0.1), inputs=["q1", "q2"], faults=shown, effort="quick"
    )
    fitted.run(shown["leak"])
    fitted.save(tmp_path / "d")
    detector = fdi.load(tmp_path / "d")
    found = fdi.evaluate(detector, rig, faults, [0.01, 1], runs=6, samples=200, noise=0.1, seed=5)
    assert fdi.evaluate(detector, rig, runs=30, samples=200, noise=0.1).false_alarms.share < 0.015
    assert found.detection(60).detected.xs(1.0, level="size").min() == 1
    assert found.detection(60).detected.xs(0.01, level="size").mean() < 0.5
    named = (
        found.runs.query("size == 1").groupby("fault").suspect.agg(lambda names: names.mode()[0])
    )
    group = "leak or weak pump"
    assert named.to_dict() == {
        "leak": group,
        "weak pump": group,
        "clog": "clog",
        "sensor": "sensor",
    }
    assert found.confusion.sum(axis=1).tolist() == pytest.approx([1] * 4)
    assert found.plot().axes

    log, stream = shown["clog"].copy(), detector.stream()
    log.loc[:2, "q1"], log.loc[50, "q2"], log.loc[60:64, "h1"] = np.nan, np.nan, np.nan
    pieces = pd.concat(stream.run(log[k : k + 7]) for k in range(0, 300, 7))
    pd.testing.assert_frame_equal(pieces, fitted.run(log), rtol=1e-7)


@pytest.mark.slow
def test_a_detector_from_a_users_model_keeps_its_rate_and_finds_a_bias():
    plant = Bioreactor()
    training = plant.log(600, noise=1e-3)
    model = models.identify(training.u, training.y, "linear")
    alarms = []
    for seed in range(1, 21):
        healthy = plant.log(600, noise=1e-3, seed=2 * seed)
        later = plant.log(300, noise=1e-3, seed=2 * seed + 1, faults=fdi.Fault("y", 0.02, 150))
        alarms.append(fdi.fit_detector(healthy, 0.01, generators=model).run(later).alarm)
    share = np.mean(alarms, axis=0)
    assert share[:150].mean() < 0.01
    assert share[170:].mean() > 0.8


@pytest.mark.slow
def test_residuals_and_detectors_from_a_users_observer_and_model(tmp_path):
    plant = Bioreactor()
    observer = fdi.ekf(plant, 1e-8, 1e-6, 1e-2, [0.2, 0.4])
    healthy, faulty = (
        plant.log(600, noise=1e-3),
        plant.log(300, noise=1e-3, seed=1, faults=fdi.Fault("a", -0.1, 150, mode="gain")),
    )
    model = models.identify(healthy.u, healthy.y, "linear")
    bank = fdi.residuals({"ekf": observer, "model": model}, faulty.u, faulty.y)
    np.testing.assert_allclose(bank["model"].y, faulty.y - model.simulate(faulty.u, faulty.y[:20]))
    assert bank["ekf"].y[20:150].std() == pytest.approx(1e-3, rel=0.2)
    detector = fdi.fit_detector(healthy, inputs="u", generators=observer)
    table = detector.run(faulty)
    assert table.alarm[:150].mean() < 0.05 < 0.8 < table.alarm[170:].mean()
    detector.save(tmp_path / "d")
    pd.testing.assert_frame_equal(fdi.load(tmp_path / "d", [observer]).run(faulty), table)
    with pytest.raises(je.UsageError, match="same one"):
        fdi.load(tmp_path / "d", [observer.replace(q=100 * observer.q)])


def test_the_commands(jaxevo):
    name = "=<b>c$^$"
    process(500).rename(columns={"c": name}).assign(label=0).to_csv(
        "well.csv", sep=";", decimal=",", index=False
    )
    today = process(300, 1).rename(columns={"c": name})
    today.loc[200:, name] += 6
    today.to_csv("today.csv", index=False)
    code, text = jaxevo("monitor fit well.csv --ignore LABEL --out plant.detector")
    assert (code, "bias" in text) == (0, True)
    code, text = jaxevo("monitor run plant.detector today.csv --out alarms.csv --report page.html")
    assert (code, "2026-03-01 00:33:20" in text) == (0, True)
    written, expected = pd.read_csv("alarms.csv"), fdi.load("plant.detector").run(today)
    np.testing.assert_allclose(written.score, expected.score, 1e-6)
    assert (list(written), written.suspect[250]) == (["score", "alarm", "suspect"], f"'{name}")
    page = Path("page.html").read_text()
    assert ("<b>" in page, "=&lt;b&gt;c" in page, "image/png" in page) == (False, True, True)
    assert (
        jaxevo("plant three-tank --samples 50 --fault h1=stuck@10 --fault a1=-20%@5+9 --out f.csv")[
            0
        ]
        == 0
    )
    assert pd.read_csv("f.csv").h1[9:].nunique() == 1
    for command, cause in (
        ("monitor fit well.csv --out plant.detector", "exists"),
        ("monitor fit well.csv --fault leak --out new", "NAME=FILE"),
        ("monitor run plant.detector today.csv --out well.csv", "exists"),
        ("monitor run plant.detector today.csv --report today.csv --overwrite", "being read"),
        ("monitor run well.csv today.csv", "not a jaxevo detector"),
        ("plant cubic --fault y --out g.csv", "--fault takes"),
    ):
        code, text = jaxevo(command)
        assert (code, cause in text) == (2, True)
