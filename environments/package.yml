# What scripts/package needs to gather the libraries and write the archive and the wheel.
name: spikefit-package
channels: [conda-forge, nodefaults]
dependencies:
  - python 3.15.*
  - hatchling >=1.27,<2
  - patchelf >=0.17,<1
