"""A stored sweep goes on with the same code, and refuses any edit that changes its results."""

import json
import shutil
import warnings
from pathlib import Path

import jax
import numpy as np
import pytest
from jax import numpy as jnp

import jaxevo as je
from jaxevo.sweeps import store
from jaxevo.sweeps.cells import build_cells
from jaxevo.sweeps.grid import Grid
from tests.sweeps import users_sweeps
from tests.sweeps.users_sweeps import SWEEPS

STORED = Path(__file__).parent / "stored"
BEST = json.loads((STORED / "best_values.json").read_text())


@pytest.fixture
def first_release(tmp_path):
    return shutil.copytree(STORED, tmp_path / "stored")


def rewrite_manifest(folder, change):
    manifest = store.read_manifest(folder)
    change(manifest)
    (folder / store.MANIFEST).write_text(manifest.to_json())


@pytest.mark.parametrize("name", SWEEPS)
def test_a_sweep_of_the_first_release_extends_and_replays_with_the_same_runs(name, first_release):
    folder, settings = first_release / name, SWEEPS[name]
    np.testing.assert_array_equal(je.load(folder).best_value, BEST[name][:2])
    extended = je.sweep(**settings, runs=4, out=folder)
    np.testing.assert_allclose(extended.best_value, BEST[name], 1e-4)
    objects = {key: value for key, value in settings.items() if not isinstance(value, str | int)}
    again = je.replay(je.load(folder), 3, trace=None, **objects)
    np.testing.assert_array_equal(again.best_value, extended.best_value[3])


@pytest.mark.slow
def test_a_sweep_of_the_first_release_refuses_an_edited_operator(first_release):
    def shake(key, population, state):
        return users_sweeps.shake(key, population.replace(x=population.x + 0.01), state)

    shake.__qualname__ = "shake"
    edited = SWEEPS["operator"] | {"algorithm": je.Evolution(mutation=shake)}
    with pytest.raises(je.UsageError, match=r"run . does not repeat"):
        je.sweep(**edited, runs=4, out=first_release / "operator")


@pytest.mark.slow
def test_a_sweep_of_the_first_release_refuses_data_that_its_probes_miss(first_release, monkeypatch):
    folder = first_release / "well"
    rewrite_manifest(folder, lambda manifest: manifest.produced_by.update(jax=jax.__version__))
    before = (folder / store.MANIFEST).read_bytes()
    monkeypatch.setattr(users_sweeps, "CENTRE", np.array([-3.0, 4.0, 0.0]))
    with pytest.raises(je.UsageError, match=r"run . does not repeat"):
        je.sweep(**SWEEPS["well"], runs=4, out=folder)
    assert (folder / store.MANIFEST).read_bytes() == before


DATA = np.array([1.0, 2.0])
FACTOR = 2.0


def hidden(function):
    """An objective that is infinite at every probe."""
    return lambda x: jnp.where(abs(x[0] - 2.25) < 0.1, function(x), jnp.inf)


def helper(x):
    return x + 0.5


def with_helper(key, population, state):
    return population.replace(x=helper(population.x))


def on_host(x):
    return np.asarray(x * DATA[0], x.dtype)


class Shifted(je.Evolution):
    def propose(self, state, key):
        offspring, state = super().propose(state, key)
        return offspring.replace(x=offspring.x + DATA[None]), state


def change_data(monkeypatch):
    monkeypatch.setitem(globals(), "DATA", np.array([-3.0, 4.0]))


def change_helper(monkeypatch):
    monkeypatch.setitem(globals(), "helper", lambda x: x - 0.5)


def change_factor(monkeypatch):
    monkeypatch.setitem(globals(), "FACTOR", 2.0000005)


def called_back(x):
    return jax.pure_callback(on_host, x, x, vmap_method="expand_dims")[0]


EDITS = {
    "data": ({"problem": hidden(jax.jit(lambda x: x @ DATA))}, change_data),
    "last digit": ({"problem": lambda x: FACTOR * x[0]}, change_factor),
    "objective's helper": ({"problem": hidden(lambda x: helper(x)[0])}, change_helper),
    "callback's data": ({"problem": hidden(called_back)}, change_data),
    "constraint": ({"constraints": hidden(lambda x: x @ DATA)}, change_data),
    "schedule": ({"sigma": lambda t: jnp.where(t == 2, DATA[1], 0.1)}, change_data),
    "operator's helper": ({"algorithm": je.Evolution(mutation=with_helper)}, change_helper),
    "algorithm class": ({"algorithm": Shifted()}, change_data),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_that_no_probe_shows_is_refused(edit, tmp_path, monkeypatch):
    # Whether a folder is refused is settled before any run is computed.
    monkeypatch.setattr("jaxevo.sweeps.running.execute", lambda *_: None)
    settings, change = EDITS[edit]
    settings = {"bounds": [(-5, 5)] * 2, "epochs": 3, "out": tmp_path} | settings
    with warnings.catch_warnings(action="ignore"):
        je.sweep(**settings, runs=2)
        je.sweep(**settings, runs=3)
    change(monkeypatch)
    with pytest.raises(je.UsageError, match=r"one of your functions.* has changed"):
        je.sweep(**settings, runs=4)


@pytest.mark.slow
def test_a_log_that_the_objective_writes_to_is_no_edit(tmp_path):
    log = []

    def logged(x):
        jax.debug.callback(lambda x: log.append(float(x[0])), x)
        return x @ x

    for runs in (1, 2):
        results = je.sweep(problem=logged, x0=[1, 1], runs=runs, epochs=0, out=tmp_path)
    assert log
    assert (results.evaluations == 20).all()


@pytest.mark.slow
def test_under_another_jax_the_stored_runs_decide(tmp_path, monkeypatch):
    def traced_otherwise(manifest):
        manifest.cells[0]["description"]["computation"] = {"digest": "", "versions": ["0.1"]}

    settings = SWEEPS["well"] | {"out": tmp_path}
    je.sweep(**settings, runs=2)
    rewrite_manifest(tmp_path, traced_otherwise)
    je.sweep(**settings, runs=3)
    rewrite_manifest(tmp_path, traced_otherwise)
    monkeypatch.setattr(users_sweeps, "CENTRE", np.array([-3.0, 4.0, 0.0]))
    with pytest.raises(je.UsageError, match=r"does not repeat.*with JAX"):
        je.sweep(**settings, runs=4)


def two_objectives(x):
    return jnp.stack([x @ x, (x - 1) @ (x - 1)])


@pytest.mark.parametrize(
    ("settings", "measuring"),
    [
        ({"problem": "zdt1"}, [{"reference": [2, 2]}, {"reference": [3, 3]}]),
        ({"problem": two_objectives, "objectives": 2, "x0": [0, 0]}, [{"reference": 2}]),
        ({"algorithm": "de", "problem": lambda x: x @ x, "x0": [1, 1]}, [{"optimum": [0, 0]}]),
    ],
    ids=["suite", "function", "optimum"],
)
def test_what_only_measures_read_does_not_change_the_search(settings, measuring):
    cells = [
        build_cells(Grid.of({"algorithm": "nsga2"} | settings | more, None))[0]
        for more in [{}, *measuring]
    ]
    assert len({cell.keys.tobytes() for cell in cells}) == 1
    assert len({json.dumps(cell.description) for cell in cells}) == len(cells)


def test_data_named_reference_are_searched():
    class Tracking(je.Problem):
        reference: np.ndarray

        def evaluate(self, x, epoch, key):
            return je.Evaluation(jnp.sum((x - self.reference) ** 2, axis=1))

    space = je.problems.from_function(lambda x: x @ x, dim=2, bounds=(-5, 5)).space
    first = je.run("de", Tracking(space, None, np.ones(2)), 0, epochs=2)
    with pytest.raises(je.UsageError, match="searched another problem"):
        je.run("de", Tracking(space, None, np.zeros(2)), first, epochs=4)


@pytest.mark.parametrize(
    ("stored", "new"),
    [
        ({"sigma": [0.1, 0.2]}, {"sigma": [0.3]}),
        ({"algorithm": ["de", "esss"], "seed": [0]}, {"algorithm": ["cep"], "seed": [1]}),
        ({"x0": je.axis({"near": [1, 1]})}, {"x0": je.axis({"far": [4, 4]})}),
    ],
    ids=["numbers", "two axes", "vectors"],
)
def test_an_edit_is_refused_where_every_cell_is_new(stored, new, tmp_path, monkeypatch):
    monkeypatch.setattr("jaxevo.sweeps.running.execute", lambda *_: None)
    settings = {"problem": lambda x: x @ DATA, "bounds": [(-5, 5)] * 2, "runs": 2, "out": tmp_path}
    with warnings.catch_warnings(action="ignore"):
        je.sweep(**settings, **stored)
        with monkeypatch.context() as edit:
            change_data(edit)
            with pytest.raises(je.UsageError, match=r"one of your functions.* has changed"):
                je.sweep(**settings, **new)
        je.sweep(**settings, **new)


def test_new_objects_need_a_stored_one_beside_them(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxevo.sweeps.running.execute", lambda *_: None)
    old, new = {"old": je.Evolution()}, {"new": je.Evolution(pop_size=10)}
    settings = {"problem": lambda x: x @ DATA, "x0": [1, 1], "runs": 2, "out": tmp_path}
    with warnings.catch_warnings(action="ignore"):
        je.sweep(je.axis(old), **settings)
        with pytest.raises(je.UsageError, match="list one that it holds too, such as old"):
            je.sweep(je.axis(new), **settings)
        je.sweep(je.axis(old | new), **settings)


def test_a_users_file_among_the_checkpoints_is_kept(tmp_path):
    je.sweep(runs=1, epochs=1, out=tmp_path)
    mine = tmp_path / store.CHECKPOINTS / "mine.npz"
    mine.parent.mkdir(exist_ok=True)
    np.savez(mine, weights=DATA)
    je.sweep(runs=2, epochs=1, out=tmp_path)
    assert mine.exists()
