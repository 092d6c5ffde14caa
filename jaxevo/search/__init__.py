"""Searches on the host over any graph, whose nodes are scored in batches. Lower is better."""

from jaxevo.search.ledger import Ledger, Visit
from jaxevo.search.strategies import a_star, anneal, tabu

__all__ = ["Ledger", "Visit", "a_star", "anneal", "tabu"]
