# conda-forge gives Python and make. Versions stand once, in pyproject.toml and constraints.txt.
name: replicate-book
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - make
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[dev]
