"""How each family of models finds its candidates."""

import functools
from collections.abc import Callable

from jaxevo.models.identification.cascade_growth import grow
from jaxevo.models.identification.scouting import Scout
from jaxevo.models.identification.state_space_starts import realisation_of, start_from
from jaxevo.models.identification.workshop import Candidate
from jaxevo.models.networks import DMLP, Cascade, Recurrent


def recurrent(scout: Scout, work: float) -> list[Candidate]:
    """Neurons around the linear models of the baseline's order and of the next few."""
    stage, breadth = scout.stage, scout.effort.breadth
    orders = sorted(stage.linear)
    own = orders.index(stage.baseline.network.states)  # type: ignore[attr-defined]
    own = min(own, orders.index(min(orders, key=lambda order: abs(order - 6))))
    near, far = orders[max(own - 1, 0) : own + 2], orders[own + 2 : own + 4]
    groups = [
        (near, (2, 4, 6)),
        (near[1:] + far[:1], (10,)),
        (far, (3, 6)),
        (near + far[:1], (20,)),
    ]
    recipes = []
    for orders, sizes in groups[: (1, 3, 4)[breadth]]:
        for order in orders:
            host = Recurrent(states=orders[-1], neurons=sizes[-1], **stage.shared)
            system = realisation_of(stage.linear[order], stage.shop.windows)
            for network in (host.clone(states=order, neurons=size) for size in sizes):
                recipes.append(functools.partial(start_from, *system, network, host, scout.random))
    return scout.waves([recipes[i] for i in scout.random.permutation(len(recipes))], work)


def dmlp(scout: Scout, work: float) -> list[Candidate]:
    shapes = [
        ((5,), 2, True),
        ((5,), 2, False),
        ((6, 4), 2, False),
        ((6,), 4, False),
        ((8, 6), 1, True),
    ]
    recipes = []
    for hidden, order, feedback in shapes[: (1, 3, 5)[scout.effort.breadth]]:
        host = DMLP(hidden=hidden, order=order, feedback=feedback, **scout.stage.shared)
        smaller = host.clone(hidden=tuple(-(-width // 2) for width in hidden))
        for network in (host, smaller, host.clone(order=max(order - 1, 1))):
            recipes.append(functools.partial(scout.fresh, "dmlp", network, host))
    return scout.waves(recipes, work, explore=True)


def cascade(scout: Scout, work: float) -> list[Candidate]:
    host = Cascade(units=(3, 5, 8)[scout.effort.breadth], **scout.stage.shared)
    each = (host.units + 1) * scout.work(scout.fresh("cascade", host))
    firsts = [
        scout.fresh("cascade", host.clone(units=0), host) for _ in range(max(round(work / each), 2))
    ]
    firsts = [c.tuned(whitening=scout.whitenings[i % 2]) for i, c in enumerate(firsts)]
    return grow(firsts, scout.train, scout.stage.shop.windows, scout.random, refine=True)


# Each family's search, its share of the first round in `auto`, and the least breadth that has it.
FAMILIES: dict[str, tuple[Callable[[Scout, float], list[Candidate]], float, int]] = {
    "recurrent": (recurrent, 0.45, 0),
    "dmlp": (dmlp, 0.45, 0),
    "cascade": (cascade, 0.1, 1),
}
