name: Wheels

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
    paths: [".github/workflows/wheels.yml", "capi/**", "python/**", "scripts/wheel*"]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  linux:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: scripts/wheel
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: target/wheel/dist/*

  macos:
    runs-on: macos-15
    timeout-minutes: 60
    env:
      # Homebrew's LLVM is built for the runner's own macOS.
      MACOSX_DEPLOYMENT_TARGET: "15.0"
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: python -m pip install -r scripts/wheel-requirements.txt
      - name: Build the C library
        run: |
          scripts/setup cargo rustc --release --locked --manifest-path capi/Cargo.toml --features llvm-static -- \
            -Clink-arg=-Wl,-dead_strip_dylibs
          # Debuggers find JIT'd code through these two.
          "$(./llvm-config --bindir)/llvm-strip" -K ___jit_debug_register_code -K ___jit_debug_descriptor \
            capi/target/release/liborcjit.dylib
      - name: Package it, with Homebrew's zstd
        run: |
          python scripts/wheel-package.py capi/target/release/liborcjit.dylib macosx_15_0_arm64 dist \
            "LLVM=$(./llvm-config --prefix)/LICENSE.TXT" "zstd=$(brew --prefix zstd)/LICENSE"
          delocate-wheel --verbose --require-archs arm64 dist/*.whl
      - uses: actions/upload-artifact@v4
        with:
          name: macos-15
          path: dist/*.whl

  windows:
    runs-on: windows-2025
    timeout-minutes: 90
    # As in ci.yml, which says why cargo does not run under bash.
    env:
      LLVM_SYS_221_PREFIX: C:\llvm
      CC: C:\llvm\bin\clang-cl.exe
      CXX: C:\llvm\bin\clang-cl.exe
      CARGO_BUILD_TARGET: x86_64-pc-windows-msvc
      RUSTFLAGS: -Ctarget-feature=+crt-static
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install $env:RUSTUP_TOOLCHAIN --profile minimal --no-self-update
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: python -m pip install -r scripts/wheel-requirements.txt
      - name: Install LLVM
        shell: bash
        run: |
          mkdir /c/llvm
          curl -fsSL https://github.com/llvm/llvm-project/releases/download/llvmorg-22.1.8/clang+llvm-22.1.8-x86_64-pc-windows-msvc.tar.xz |
            tar -xJ --strip-components=1 -C /c/llvm
          curl -fsSL -o /c/llvm/LICENSE.TXT https://raw.githubusercontent.com/llvm/llvm-project/llvmorg-22.1.8/llvm/LICENSE.TXT
      - run: cargo build --release --locked --manifest-path capi/Cargo.toml
      - run: >-
          python scripts/wheel-package.py capi/target/x86_64-pc-windows-msvc/release/orcjit.dll win_amd64 dist
          LLVM=C:/llvm/LICENSE.TXT
      - uses: actions/upload-artifact@v4
        with:
          name: windows-2025
          path: dist/*.whl

  # On new machines, so that a wheel cannot use what its build installed.
  check:
    needs: [linux, macos, windows]
    if: ${{ !cancelled() }}
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v5
        with:
          name: ${{ matrix.runner }}
          path: dist
      - run: python scripts/wheel-check.py dist/*.whl
        shell: bash
