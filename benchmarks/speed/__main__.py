"""python -m benchmarks.speed [PART ...] [--quick]"""

import argparse

from benchmarks.common import print_machine
from benchmarks.speed import (
    algorithms,
    command_line,
    esss,
    features,
    many_sweeps,
    networks,
    observers,
    searches,
    study,
    trees,
)

# The commands come first: a child's peak memory starts at its parent's, and both want the GPU.
PARTS = {
    "commands": command_line.whole_commands,
    "logs": networks.growth,
    "monitor": observers.monitors,
    "all-commands": features.through_commands,
    "all-calls": features.through_python,
    "esss": esss.throughput,
    "stopping": esss.early_stopping,
    "algorithms": algorithms.every_algorithm,
    "peers": algorithms.beside_peers,
    "study": study.cold_against_warm,
    "few-runs": study.few_runs,
    "new-data": many_sweeps.new_data,
    "many-sweeps": many_sweeps.growth,
    "minimize": algorithms.one_search,
    "networks": networks.populations,
    "nsga2": searches.nsga2,
    "architectures": searches.architectures,
    "trees": trees.interpreter,
    "regression": trees.regression,
    "observers": observers.rollouts,
}

parser = argparse.ArgumentParser(description="Times jaxevo beside its peers.")
parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
parser.add_argument("--quick", action="store_true", help="one small case of each")
options = parser.parse_args()
if unknown := set(options.parts) - set(PARTS):
    parser.error(f"unknown parts: {', '.join(unknown)}")
for name, part in PARTS.items():
    if name in options.parts or not options.parts:
        part(options.quick)
print_machine(["evosax"])
