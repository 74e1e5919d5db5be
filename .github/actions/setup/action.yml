name: Set up claimsuite
description: Python, the pinned libraries with a CPU build of torch, and the cached models

runs:
  using: composite
  steps:
    - uses: actions/setup-python@v7
      with:
        python-version: "3.11"
        cache: pip
        cache-dependency-path: constraints.txt
    - uses: actions/cache@v5
      with:
        path: ~/.cache/huggingface
        key: models-${{ hashFiles('fixtures/resources.toml') }}
    # The usual build brings several GB of CUDA libraries, and a hosted runner has 14 GB of disk.
    - name: Install
      shell: bash
      run: |
        python -m venv .venv
        pipx run uv pip install --python .venv --torch-backend cpu -c constraints.txt torch
        make .venv/installed
        echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
