"""A seed's results outlive the names of classes, and the fields that they gain."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest

import jaxevo as je
from jaxevo import models, tags
from jaxevo.models.networks.network import Network
from jaxevo.operators.survival import Sparring
from jaxevo.problems import TRADEOFFS
from jaxevo.sweeps.cells import build_cells
from jaxevo.sweeps.grid import Grid

KEYS = json.loads((Path(__file__).parent / "stored" / "keys.json").read_text())


def key_for(**settings):
    return build_cells(Grid.of(settings, None))[0].keys[0].tolist()


@pytest.fixture
def rename():
    names = {}

    def change(kind, name):
        names[kind] = kind.__name__
        kind.__name__ = name

    yield change
    for kind, name in names.items():
        kind.__name__ = name


def test_every_name_seeds_its_runs_as_in_the_first_release():
    found = {}
    for entry in KEYS:
        setting, name = entry.split()
        found[entry] = key_for(
            **({"algorithm": "nsga2"} if name in TRADEOFFS else {}) | {setting: name}
        )
    assert found == KEYS


def test_problems_from_data_seed_their_runs_as_in_the_first_release():
    u = np.arange(64.0) % 7
    y = np.arange(64.0) % 5
    found = [
        key_for(algorithm="esss", problem=models.weight_problem(models.DMLP(), u, y)),
        key_for(algorithm="gp", problem=models.EquationSearch(u, y, "narx").problem),
        key_for(algorithm="sga", problem=models.connection_problem(models.MLP(), u, y, 0.1)),
    ]
    assert found == [[2766883164, 330942184], [1311926457, 2285995959], [1489318371, 3116855335]]


def test_renaming_a_class_keeps_the_seeds(rename):
    rename(Sparring, "StochasticTournament")
    assert key_for(algorithm="cep") == KEYS["algorithm cep"]


@pytest.mark.parametrize(("default", "other"), [(0.1, 0.2), (3, 4), (None, 1.0), ((), (1.0,))])
def test_a_new_field_counts_only_away_from_its_default(default, other):
    @tags.stored_as("Sparring")
    class Grown(Sparring):
        added: object = default

    def key_with(survival):
        return key_for(algorithm=je.Evolution(survival=survival))

    assert key_with(Grown(5)) == key_with(Sparring(5)) != key_with(Grown(5, other))


def test_every_operator_algorithm_and_problem_that_a_name_makes_has_a_tag():
    def classes(thing):
        if dataclasses.is_dataclass(thing):
            yield type(thing)
            thing = [getattr(thing, field.name) for field in dataclasses.fields(thing)]
        for part in thing if isinstance(thing, list | tuple) else ():
            yield from classes(part)

    made = [make() for name, make in je.algorithms.ALGORITHMS.items() if name != "evosax"]
    made += [make() for make in je.problems.PROBLEMS.values()]
    assert set(classes(made)) - set(tags._TAGS) == set()


def test_a_stored_model_opens_after_its_classes_are_renamed(rename):
    path = Path(__file__).parents[1] / "stored" / "1" / "plant.model"
    model = models.load(path)
    for kind in {type(point.network) for point in model.alternatives}:
        rename(kind, f"Renamed{kind.__name__}")
    again = models.load(path)
    np.testing.assert_array_equal(again.weights, model.weights)
    assert "Renamed" not in again.network.as_stored()["kind"]
    assert Network.from_stored(again.network.as_stored()) == model.network
