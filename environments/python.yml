# The PyTorch reference, and the tests and linters of Python code.
name: spikefit-python
channels: [conda-forge, nodefaults]
dependencies:
  - python 3.15.*
  - curl
  - pip
  # With uv here, micromamba has it install the list below, several times faster than pip would.
  - uv
  - pip:
      - torch >=2.16,<3
      - numpy
      - safetensors
      - tokenizers
      - transformers >=5.17,<6
      - tensorboardx >=2.6,<3
      - pytest
      - jsonschema
      - mypy
      - ruff
