"""The studies of Obuchowicz (2003) and of Ferariu and Marcu (2002), rerun."""

from benchmarks.book import (
    architectures,
    equations,
    exploration,
    moving,
    mutations,
    observers,
    three_tanks,
    training,
)

STUDIES = {
    "table-2.2": exploration.population_size,
    "2.4.1": exploration.local_selection,
    "2.4.2": exploration.saddle_crossing,
    "table-2.5": exploration.eight_functions,
    "3.1": mutations.surrounding_effect,
    "3.3.2": mutations.local_convergence,
    "3.3.3": mutations.narrow_peak,
    "table-3.1": mutations.narrow_peak_by_ep,
    "3.3.4": mutations.saddle_crossing,
    "3.3.5": mutations.symmetry,
    "4.3.1": moving.slow_and_fast_change,
    "4.3.2": moving.circling_peak,
    "table-5.1": training.static_network,
    "5.4.1": training.stochastic_algorithms,
    "5.4.2": training.forced_direction,
    "5.5.2": architectures.logic_gates,
    "5.6.1": architectures.cascade_reduction,
    "5.6.2": architectures.two_tanks,
    "table-5.2": architectures.graph_searches,
    "6.4.3": equations.narx,
    "6.5.3": observers.bioreactor,
    "6.6.2": equations.state_space,
    "6.7.3": observers.motor,
    "three-tanks": three_tanks.experiment,
}
