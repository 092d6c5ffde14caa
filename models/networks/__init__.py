"""Dynamic networks as flax modules."""

from jaxevo.models.networks.cascade import Cascade
from jaxevo.models.networks.dgnn import DGNN
from jaxevo.models.networks.ensembles import Ensemble
from jaxevo.models.networks.network import Network
from jaxevo.models.networks.perceptrons import DMLP, MLP, DynamicNeuron
from jaxevo.models.networks.recurrent import Linear, Recurrent

__all__ = [
    "DGNN",
    "DMLP",
    "MLP",
    "Cascade",
    "DynamicNeuron",
    "Ensemble",
    "Linear",
    "Network",
    "Recurrent",
]
