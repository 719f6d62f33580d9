# Copy to .github/workflows/arduino.yml. Your noxfile must import build, ci_plan and hw,
# and requirements.txt must name arduino-tasks and whatever your tests import.
name: Arduino

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      build: ${{ steps.plan.outputs.build }}
      hw: ${{ steps.plan.outputs.hw }}
      has_build: ${{ steps.plan.outputs.has_build }}
      has_hw: ${{ steps.plan.outputs.has_hw }}
      cache_key: ${{ steps.plan.outputs.cache_key }}
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 2}
      - uses: actions/setup-python@v5
        with: {python-version: "3.12"}
      - run: pip install -r requirements.txt
      - id: plan
        # A pull request is checked out merged, so the commit before it is its base.
        run: nox -s ci_plan -- --plan=plan.json $CHANGED
        env:
          CHANGED: ${{ github.event_name == 'pull_request' && '--changed=HEAD^' || '' }}
      - uses: actions/upload-artifact@v4
        with: {name: plan, path: plan.json}

  build:
    needs: plan
    if: needs.plan.outputs.has_build == 'true'
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.build) }}
    env:
      JOB: ${{ matrix.job }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.12"}
      - uses: arduino/setup-arduino-cli@v2
      - run: pip install -r requirements.txt
      - uses: actions/cache@v4
        with:
          path: ~/.arduino15
          key: ${{ needs.plan.outputs.cache_key }}-installs-${{ matrix.job }}
      - uses: actions/cache@v4
        with:
          path: ~/.cache/arduino-tasks
          key: ${{ needs.plan.outputs.cache_key }}-${{ matrix.job }}-${{ github.sha }}
          restore-keys: ${{ needs.plan.outputs.cache_key }}-${{ matrix.job }}-
      - uses: actions/download-artifact@v4
        with: {name: plan}
      - run: nox -s build -- --plan=plan.json --job="$JOB" --report="results/$JOB.json" --export=.export
      # An artifact loses the permissions of its files, and an archive does not.
      - run: tar -cf "$JOB.tar" -C .export .
      - uses: actions/upload-artifact@v4
        with: {name: "firmware-${{ matrix.job }}", path: "${{ matrix.job }}.tar", retention-days: 1}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with: {name: "results-${{ matrix.job }}", path: results}

  hw:
    needs: [plan, build]
    # Code from a fork must not run on your own machines. Its merge then fails, for the lack of these results.
    if: >-
      !cancelled() && needs.plan.outputs.has_hw == 'true' && needs.build.result != 'failure'
      && !github.event.pull_request.head.repo.fork
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.hw) }}
    env:
      JOB: ${{ matrix.job }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.12"}
      - uses: arduino/setup-arduino-cli@v2
      - run: pip install -r requirements.txt
      - uses: actions/download-artifact@v4
        with: {name: plan}
      - uses: actions/download-artifact@v4
        with: {pattern: firmware-*, path: firmware, merge-multiple: true}
      - run: for archive in firmware/*.tar; do [ ! -f "$archive" ] || tar -xf "$archive"; done
      - run: nox -s hw -- --plan=plan.json --job="$JOB" --junitxml="results/$JOB.xml"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with: {name: "results-${{ matrix.job }}", path: results}

  merge:
    needs: [plan, build, hw]
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.12"}
      - run: pip install -r requirements.txt
      - uses: actions/download-artifact@v4
        with: {name: plan}
      - uses: actions/download-artifact@v4
        with: {pattern: results-*, path: results, merge-multiple: true}
      - run: nox -s ci_plan -- --plan=plan.json --merge=results --report=report.json --junit=junit.xml
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with: {name: report, path: "report.json\njunit.xml"}
