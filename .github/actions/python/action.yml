name: Python with PyTorch
description: Create .venv with PyTorch's CPU build, which is several GB smaller, and put it on the PATH.

inputs:
  version:
    description: Python's version
    default: "3.11"
  constraints:
    description: The file that gives PyTorch's version
    default: constraints.txt

runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.version }}
    - shell: bash
      env:
        CONSTRAINTS: ${{ inputs.constraints }}
      run: |
        python -m pip install uv
        python -m venv .venv
        python -m uv pip install --python .venv --torch-backend cpu --constraint "$CONSTRAINTS" torch
        python -c "import os; print(os.path.abspath('.venv/' + ('Scripts' if os.name == 'nt' else 'bin')))" >> "$GITHUB_PATH"
