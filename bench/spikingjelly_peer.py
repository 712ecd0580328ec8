"""reference/train.py, with SpikingJelly's LIF neurons in the same model. It takes the same arguments."""

import math
import runpy
from pathlib import Path

from spikingjelly.activation_based import neuron, surrogate
from torch import Tensor

import model

# This arctangent has the reference's surrogate as its slope, but for a constant factor.
NODE = neuron.LIFNode(
    tau=2.0, decay_input=False, detach_reset=True, surrogate_function=surrogate.ATan(8 / math.pi), step_mode="m"
)


class Fire:
    @staticmethod
    def apply(current: Tensor, neuron_type: str, leak: float) -> Tensor:
        assert (neuron_type, leak) == ("LIF", 0.5)
        NODE.reset()
        spikes: Tensor = NODE(current)
        return spikes


if __name__ == "__main__":
    vars(model)["Fire"] = Fire
    runpy.run_path(str(Path(model.__file__).with_name("train.py")), run_name="__main__")
