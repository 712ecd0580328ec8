# What building and running spikefit needs. scripts/run installs it.
name: spikefit
channels: [conda-forge, nodefaults]
dependencies:
  - gxx_linux-64 16.*
  - sysroot_linux-64 2.28.*
  - cmake >=4.4,<5
  - ninja >=1.11,<2
  - pkg-config
  - nodejs 26.*
  - onednn >=3.13,<3.14 omp*
  - libhwy >=1.4,<1.5
  - cli11 >=2.7,<3
  - cpp-httplib >=0.43,<0.44
  - fmt >=12,<13
  - icu >=75
  # Its other build links LZO, which would put a library under the GPL into the packages.
  - libarchive >=3.7,<4 lgpl*
  - libcurl >=8,<9
  - libparquet 25.*
  - nlohmann_json >=3.11,<4
  - openssl >=3,<4
  - prometheus-cpp >=1.3,<2
  - spdlog >=1.17,<2
  - sqlitecpp >=3.3,<4
  - zlib >=1.3,<2
  - zstd >=1.5,<2
  - libcrc32c >=1.1,<2
  - cuda-nvml-dev 12.9.*
  # sqlitecpp brings it along, and a second copy in the test environment would not match these headers.
  - gtest >=1.15,<2
