"""Fixtures for tests of the real binary. tests/support/harness.py has their classes."""

import pytest
from harness import RTX_2070, Driver, Spikefit


@pytest.fixture
def spikefit(tmp_path):
    """The command, with a new home and no GPU. Whatever it starts ends with the test."""
    with Spikefit(tmp_path / "home") as program:
        yield program


@pytest.fixture
def driver(spikefit, tmp_path):
    """Gives `spikefit` a stand-in NVIDIA driver with one RTX 2070. Ask for it before starting a server."""
    stand_in = Driver(tmp_path / "cards", [RTX_2070])
    spikefit.env = {name: value for name, value in spikefit.env.items() if name not in stand_in.UNSET} | stand_in.env
    return stand_in


@pytest.fixture
def server(spikefit):
    return spikefit.serve()
