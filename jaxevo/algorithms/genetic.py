"""Genetic algorithms on bit strings, which also encode real vectors, and on trees."""

from typing import Any

from jaxevo.algorithms.evolution import Evolution
from jaxevo.algorithms.soft_selection import esss
from jaxevo.checks import flag, whole_number
from jaxevo.engine.schedules import rate
from jaxevo.errors import look_up
from jaxevo.operators.bit_strings import (
    MOST_BITS,
    BinaryCode,
    BitFlip,
    OnePointCrossover,
    VaryingBitFlip,
)
from jaxevo.trees.niches import SizeNiches
from jaxevo.trees.variation import MUTATIONS, SubtreeCrossover, TreeMutation


def sga(
    *,
    pop_size: int = 50,
    crossover_rate: Any = 0.6,
    mutation_rate: Any = None,
    bits: int = 16,
    gray: bool = False,
    fitness: Any = None,
    selection: Any = "roulette",
    tournament_size: int = 2,
    pressure: Any = 2.0,
    share: Any = 0.5,
    elitism: int = 0,
) -> Evolution:
    """The simple genetic algorithm (Obuchowicz 2003, section 1.2.1).

    Args:
        pop_size: The number of individuals.
        crossover_rate: The probability that a pair crosses over (theta_r).
        mutation_rate: The probability that a bit flips (theta_m); by default 1 / length.
        bits: The genes for each real coordinate.
        gray: Whether they are a Gray code.

    The other settings are those of `esss`.
    """
    flips = BitFlip(None if mutation_rate is None else rate("mutation_rate", mutation_rate, 0, 1))
    algorithm = esss(
        pop_size=pop_size,
        fitness=fitness,
        selection=selection,
        tournament_size=tournament_size,
        pressure=pressure,
        share=share,
        elitism=elitism,
    )
    crossover = OnePointCrossover(rate("crossover_rate", crossover_rate, 0, 1))
    return algorithm.replace(
        start="scatter", recombination=crossover, mutation=(flips, _code(bits, gray))
    )


def gesa(
    *,
    pop_size: int = 50,
    mutation_scale: Any = None,
    bits: int = 16,
    gray: bool = False,
    fitness: Any = None,
    elitism: int = 0,
) -> Evolution:
    """A genetic algorithm with no crossover and a random mutation rate (eq. 5.37).

    `mutation_scale` is sigma_m; by default one bit of a string flips on average.
    """
    flips = VaryingBitFlip(
        None if mutation_scale is None else rate("mutation_scale", mutation_scale)
    )
    algorithm = sga(pop_size=pop_size, bits=bits, gray=gray, fitness=fitness, elitism=elitism)
    return algorithm.replace(recombination=(), mutation=(flips, _code(bits, gray)))


def gp(
    *,
    pop_size: int = 256,
    crossover_rate: Any = 0.4,
    mutation_rate: Any = 0.8,
    tree_mutation: str = "all",
    tournament_size: int = 3,
    elitism: int | None = None,
) -> Evolution:
    """Genetic programming, for a problem of trees (Obuchowicz 2003, sections 1.2.2 and 6.4.2).

    Args:
        pop_size: The number of individuals.
        crossover_rate: The probability that a pair exchanges subtrees of a tree (theta_c).
        mutation_rate: The probability that a tree mutates (theta_m).
        tree_mutation: "all", or one kind. The book has "subtree".
        tournament_size: How many compete for each place as a parent.
        elitism: How many of the best parents compete with the offspring. By default all do, but
            only with those of their own size.
    """
    kinds = {name: tuple(float(name == other) for other in MUTATIONS) for name in MUTATIONS}
    odds = look_up("tree_mutation", tree_mutation, {"all": TreeMutation().kinds, **kinds})
    algorithm = esss(
        pop_size=pop_size,
        selection="tournament",
        tournament_size=tournament_size,
        elitism=elitism or 0,
    )
    return algorithm.replace(
        start="scatter",
        survival=SizeNiches() if elitism is None else algorithm.survival,
        recombination=SubtreeCrossover(rate("crossover_rate", crossover_rate, 0, 1)),
        mutation=TreeMutation(rate("mutation_rate", mutation_rate, 0, 1), odds),
    )


def _code(bits: int, gray: bool) -> BinaryCode:
    return BinaryCode(whole_number("bits", bits, 1, MOST_BITS), flag("gray", gray))
