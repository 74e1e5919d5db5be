name: Set up claimsuite
description: Python, the pinned libraries with a CPU build of torch, and the cached models

outputs:
  cache-prefix:
    description: How the key of the cached models must start
    value: ${{ steps.cache.outputs.cache-primary-key }}
  restored-key:
    description: The key of the cached models that were found, if any
    value: ${{ steps.cache.outputs.cache-matched-key }}

runs:
  using: composite
  steps:
    - uses: actions/setup-python@v7
      with:
        python-version: "3.11"
        cache: pip
        cache-dependency-path: constraints.txt
    # verify.yml saves it, under a key that starts like this one and ends in a digest of its files.
    - uses: actions/cache/restore@v5
      id: cache
      with:
        path: ~/.cache/huggingface/hub
        key: hub-${{ hashFiles('fixtures/resources.toml') }}-
        restore-keys: hub-${{ hashFiles('fixtures/resources.toml') }}-
    # The usual build brings several GB of CUDA libraries, and a hosted runner has 14 GB of disk.
    - name: Install
      shell: bash
      run: |
        python -m venv .venv
        pipx run uv pip install --python .venv --torch-backend cpu -c constraints.txt torch
        make .venv/installed
        echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
