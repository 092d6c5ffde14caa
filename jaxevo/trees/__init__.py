"""Genetic programming: trees as arrays, their variation, their interpreter and their fitting."""

from jaxevo.trees.functions import FUNCTIONS, Function
from jaxevo.trees.grammar import Forest, Grammar
from jaxevo.trees.problem import TreeProblem
from jaxevo.trees.rollouts import Recurrence, Stretches, free_runs, values
from jaxevo.trees.space import TreeSpace, random_forests
from jaxevo.trees.variation import SubtreeCrossover, TreeMutation

__all__ = [
    "FUNCTIONS",
    "Forest",
    "Function",
    "Grammar",
    "Recurrence",
    "Stretches",
    "SubtreeCrossover",
    "TreeMutation",
    "TreeProblem",
    "TreeSpace",
    "free_runs",
    "random_forests",
    "values",
]
