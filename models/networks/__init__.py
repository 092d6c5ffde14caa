"""Dynamic networks as flax modules."""

from jaxevo.models.networks.average import Average
from jaxevo.models.networks.cascade import Cascade
from jaxevo.models.networks.network import Network
from jaxevo.models.networks.perceptrons import DMLP, MLP, DynamicNeuron
from jaxevo.models.networks.recurrent import Linear, Recurrent

__all__ = ["DMLP", "MLP", "Average", "Cascade", "DynamicNeuron", "Linear", "Network", "Recurrent"]
