"""Simulated plants, and signals to excite them."""

from jaxevo.models.plants import signals
from jaxevo.models.plants.difference import Cubic, Narendra
from jaxevo.models.plants.faults import Fault
from jaxevo.models.plants.observed import Bioreactor, InductionMotor
from jaxevo.models.plants.plant import Plant
from jaxevo.models.plants.tanks import ControlledThreeTank, ThreeTank, TwoTank

PLANTS: dict[str, type[Plant]] = {
    "narendra": Narendra,
    "cubic": Cubic,
    "two-tank": TwoTank,
    "three-tank": ThreeTank,
    "three-tank-closed": ControlledThreeTank,
    "bioreactor": Bioreactor,
    "motor": InductionMotor,
}

__all__ = [
    "PLANTS",
    "Bioreactor",
    "ControlledThreeTank",
    "Cubic",
    "Fault",
    "InductionMotor",
    "Narendra",
    "Plant",
    "ThreeTank",
    "TwoTank",
    "signals",
]
