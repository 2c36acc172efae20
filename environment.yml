# The toolchain that scripts/stridefuzz and scripts/test create on first use.
name: stridefuzz
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - libtorch=2.14.1=cpu*
  - pytorch=2.14.1=cpu*
  - numpy=2.5
  - clangxx=21
  - clang-22
  - clang-tools=22
  - compiler-rt=21
  - lld=21
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - fmt=12.1
  - gperftools=2.18
  - cli11=2.7
  - nlohmann_json=3.12
  - libsqlite=3
  - libz3=5.1
  - gtest=1.17
  - rapidcheck=2023.4.13
  - cuda-nvrtc-dev=13.0
  - cuda-driver-dev=13.0
  - cuda-cudart-dev=13.0
  - ruff=0.16
  - mypy=1.20
  - shellcheck=0.11
  - actionlint=1.7
