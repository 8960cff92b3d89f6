# Not run: this workflow has only been checked with actionlint.
name: Test and release

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test-linux:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - name: Let bubblewrap make user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: scripts/test

  test-others:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-2025, macos-15]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
        with:
          python-version: "3.13"
          activate-environment: true
      - run: uv pip install --constraint requirements.txt --editable '.[local,ocr]' --group dev
      - run: mypy
      # The other tests need bash, a sandbox or a Linux desktop.
      - run: pytest -q -m "not full" @tests/portable.txt
      - if: runner.os == 'Windows'
        run: pytest -q tests/shell/windows/test_commands.py tests/{files,mcp}/test_windows.py

  build:
    if: github.ref_type == 'tag'
    needs: [test-linux, test-others]
    strategy:
      matrix:
        include:
          - { system: linux, machine: x86_64, os: ubuntu-24.04 }
          - { system: windows, machine: x86_64, os: ubuntu-24.04 }
          - { system: macos, machine: arm64, os: macos-15 }
    runs-on: ${{ matrix.os }}
    env:
      SYSTEM: ${{ matrix.system }}
      MACHINE: ${{ matrix.machine }}
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
      - name: Check that the tag is the version
        run: test "$GITHUB_REF_NAME" = "v$(uv version --short)"
      - run: scripts/build --system "$SYSTEM"
      - if: matrix.system == 'windows'
        run: sudo apt-get update -qq && sudo apt-get install -y -qq osslsigncode
      - name: Sign, if there is a certificate
        env:
          CERTIFICATE: ${{ secrets[format('{0}_CERTIFICATE', matrix.system)] }}
          CERTIFICATE_PASSWORD: ${{ secrets[format('{0}_CERTIFICATE_PASSWORD', matrix.system)] }}
          TIMESTAMP_URL: ${{ vars.TIMESTAMP_URL }}
        run: packaging/sign "$SYSTEM" dist
      - run: packaging/gather "$SYSTEM" "$MACHINE" dist release
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.system }}
          path: release

  try:
    needs: build
    strategy:
      matrix:
        include:
          - { system: linux, os: ubuntu-24.04, file: deskhand-linux-x86_64 }
          - { system: windows, os: windows-2025, file: deskhand-windows-x86_64.exe }
          - { system: macos, os: macos-15, file: deskhand-macos-arm64 }
    runs-on: ${{ matrix.os }}
    env:
      FILE: ${{ matrix.file }}
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: ${{ matrix.system }}
      - name: Write a file and undo it, on the system that the file is for
        run: |
          chmod +x "$FILE"
          mkdir work
          "./$FILE" call write_file '{"path": "a.txt", "content": "a"}' --workspace work
          test -e work/a.txt
          "./$FILE" undo --workspace work
          test ! -e work/a.txt
          "./$FILE" uninstall --yes

  release:
    needs: try
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
      - uses: actions/download-artifact@v7
        with:
          path: release
          merge-multiple: true
      - run: uv build --wheel --no-create-gitignore --out-dir release
      - name: Write SHA256SUMS
        working-directory: release
        run: |
          sums=$(sha256sum -- *)
          echo "$sums" >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes release/*
        env:
          GH_TOKEN: ${{ github.token }}
