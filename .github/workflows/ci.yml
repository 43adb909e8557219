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
  CARGO_PROFILE_DEV_DEBUG: 0
  # Some tests read rustc's IR, so its LLVM must be no newer than 22. The images' own Rust moves on.
  RUSTUP_TOOLCHAIN: 1.95.0
  # Only some x86-64 runners have AVX-512, and Windows cannot make IR for Linux. Any other unmet need
  # of a test is a failure.
  ORCJIT_TEST_LACKS: avx512,linux-corpus

jobs:
  linux:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    # The steps in .ci are written for Debian 12. gdb and LeakSanitizer trace their processes.
    container:
      image: rust:1.95.0-bookworm
      options: --init --cap-add=SYS_PTRACE
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      # scripts/unwinders fetches some versions of libgcc with it.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # Each step installs the programs and libraries that its tests need.
      - run: .ci/run 20-test 25-unwinders
      - run: target/debug/orcjit selftest

  macos:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      # Homebrew no longer makes bottles for Intel, so there scripts/setup turns to conda-forge.
      - uses: mamba-org/setup-micromamba@v2
        if: runner.arch == 'X64'
        with:
          init-shell: none
      - run: scripts/setup cargo test --locked --no-fail-fast
      - run: target/debug/orcjit selftest
      - name: Run under the hardened runtime
        run: |
          codesign --force --sign - --options runtime --entitlements .github/entitlements.plist target/debug/orcjit
          target/debug/orcjit selftest

  windows:
    runs-on: windows-2025
    timeout-minutes: 90
    # The variables of docs/windows.md. The default shell is PowerShell: under bash, Git's own
    # link.exe would hide MSVC's.
    env:
      LLVM_SYS_221_PREFIX: C:\llvm
      CC: C:\llvm\bin\clang-cl.exe
      CXX: C:\llvm\bin\clang-cl.exe
      CARGO_BUILD_TARGET: x86_64-pc-windows-msvc
      RUSTFLAGS: -Ctarget-feature=+crt-static
      RUSTDOCFLAGS: -Ctarget-feature=+crt-static
      ORCJIT_WINDOWS_PROGRAMS: ${{ github.workspace }}\target\programs
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install $env:RUSTUP_TOOLCHAIN --profile minimal --no-self-update
      - name: Install LLVM
        shell: bash
        run: |
          mkdir /c/llvm
          curl -fsSL https://github.com/llvm/llvm-project/releases/download/llvmorg-22.1.8/clang+llvm-22.1.8-x86_64-pc-windows-msvc.tar.xz |
            tar -xJ --strip-components=1 -C /c/llvm
      - name: Compile the test programs
        shell: bash
        run: |
          library=$(vswhere -latest -find 'VC\Tools\MSVC\*\lib\x64\msvcprt.lib' | tr -d '\r' | sort -V | tail -1)
          CC_x86_64_pc_windows_msvc=/c/llvm/bin/clang-cl scripts/windows-programs target/programs "$library"
      - run: cargo test --locked --no-fail-fast
      - run: cargo run --locked -- selftest
