name: verify

on:
  push:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  verify:
    # A push checks the pinned versions. The weekly run holds the newest ones against them.
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface
          key: models-${{ hashFiles('fixtures/resources.toml') }}

      - name: Pinned versions
        if: github.event_name == 'push'
        run: make verify ARGS="-m 'not heavy' --require-all --junitxml=reports/junit.xml"

      - name: Newest versions
        if: github.event_name != 'push'
        run: make -s try ARGS="--markdown --junitxml=reports/junit.xml" >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report
          path: |
            reports/latest
            reports/try
            reports/junit.xml
