name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  CARGO_INCREMENTAL: 0

jobs:
  linux:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    # Debian has LLVM 22, and Ubuntu 24.04 does not.
    container: rust:1-bookworm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - run: scripts/setup cargo test --locked
      - run: cargo run --locked -- selftest

  macos:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - name: Install LLVM
        run: |
          scripts/setup
          echo "LLVM_SYS_221_PREFIX=$(./llvm-config --prefix)" >>"$GITHUB_ENV"
          echo "LIBRARY_PATH=$(brew --prefix)/lib" >>"$GITHUB_ENV"
      - run: cargo test --locked
      - run: cargo run --locked -- selftest
      - name: Run under the hardened runtime
        run: |
          codesign --force --sign - --options runtime --entitlements .github/entitlements.plist target/debug/orcjit
          target/debug/orcjit selftest

  windows:
    runs-on: windows-2025
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    env:
      LLVM: clang+llvm-22.1.8-x86_64-pc-windows-msvc
      LLVM_SYS_221_PREFIX: C:\llvm
      RUSTFLAGS: -Ctarget-feature=+crt-static
      CC_x86_64_pc_windows_msvc: C:/llvm/bin/clang-cl.exe
      ORCJIT_WINDOWS_PROGRAMS: target/programs
    steps:
      - uses: actions/checkout@v5
      - name: Install LLVM
        run: |
          mkdir /c/llvm
          curl -fsSL "https://github.com/llvm/llvm-project/releases/download/llvmorg-22.1.8/$LLVM.tar.xz" |
            tar -xJ --strip-components=1 -C /c/llvm
      - run: scripts/windows-programs target/programs
      # Under bash, Git's own link.exe would hide MSVC's.
      - run: cargo test --locked
        shell: pwsh
      - run: cargo run --locked -- selftest
        shell: pwsh
