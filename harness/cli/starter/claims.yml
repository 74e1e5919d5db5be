name: claims

on: [push, workflow_dispatch]

permissions:
  contents: read

jobs:
  claims:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Install
        env:
          # Set this repository variable to where you installed claimsuite from: git+https://...
          SOURCE: ${{ vars.CLAIMSUITE_SOURCE }}
        run: |
          pip install torch --index-url https://download.pytorch.org/whl/cpu
          pip install "${SOURCE:?Set the repository variable CLAIMSUITE_SOURCE}"
      # Once you have committed a baseline, add --require-baseline.
      - run: claimsuite run --suite . --require-all
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: report
          path: reports/latest
