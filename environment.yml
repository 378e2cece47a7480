name: linmem
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12 # Binder reads one version, and not a range.
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[dev]
