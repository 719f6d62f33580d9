name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml

  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with: {python-version: "3.12"}
      - run: pipx run build
      - name: The tag must be the package's version
        run: test -f "dist/arduino_tasks-${GITHUB_REF_NAME#v}.tar.gz"
      - uses: actions/upload-artifact@v6
        with: {name: dist, path: dist}

  publish:
    needs: [test, build]
    runs-on: ubuntu-latest
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v7
        with: {name: dist, path: dist}
      - uses: pypa/gh-action-pypi-publish@release/v1
