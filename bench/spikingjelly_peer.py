"""reference/train.py, with SpikingJelly 2.0's LIF neurons in the same model. It takes the same arguments."""

import math

import torch
from spikingjelly.activation_based import functional, surrogate
from torch import Tensor

import model
import train

# This arctangent has the reference's surrogate as its slope, but for a constant factor.
SURROGATE = surrogate.ATan(8 / math.pi)


class Fire:
    @staticmethod
    def apply(current: Tensor, neuron_type: str, leak: float) -> Tensor:
        """This is the function that its LIFNode calls. The node itself needs a reset(), which does not compile."""
        assert (neuron_type, leak) == ("LIF", 0.5)
        spikes: Tensor
        spikes, _, _ = functional.lif_multi_step(
            current, torch.zeros_like(current[0]), decay_input=False, surrogate_function=SURROGATE, detach_reset=True
        )
        return spikes


if __name__ == "__main__":
    vars(model)["Fire"] = Fire
    train.main()
