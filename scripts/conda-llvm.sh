# shellcheck shell=bash
# Sourced by scripts/setup: LLVM from conda-forge, for systems that package no such version.
# conda-forge builds for glibc 2.17 and macOS 11, and installing from it needs no root.

# The linker wrapper is written last, so it marks a complete installation.
has_conda_llvm() { # prefix
    [[ -x $1/bin/orcjit-linker ]]
}

install_from_conda_forge() { # major, prefix
    local major=$1 prefix=$2 client
    # The system's compiler builds the shim, so that it matches the system's C library and linker.
    if ! command -v "${CXX:-c++}" >/dev/null; then
        echo "error: found no C++ compiler; install one, and run this again" >&2
        exit 1
    fi
    # llvm-config names zlib, zstd and libxml2 for a static link, and inkwell links libffi.
    local packages=("llvmdev=$major" "clang-$major" "compiler-rt=$major" zlib zstd libxml2-devel libffi)
    echo "This system offers no LLVM $major, so conda-forge's goes into $prefix" >&2
    rm -rf "$prefix"
    mkdir -p "${prefix%/*}"
    if client=$(command -v micromamba || command -v mamba || command -v conda); then
        "$client" create -qy -p "$prefix" --override-channels -c conda-forge "${packages[@]}" >&2
    else
        install_with_rattler "$prefix" "${packages[@]}"
    fi
    [[ -e $prefix/bin/clang ]] || ln -s "clang-$major" "$prefix/bin/clang"

    # This LLVM needs a newer C++ library than the system may have, so programs must find conda-forge's.
    # RUSTFLAGS would replace the user's own flags, and LD_LIBRARY_PATH would reach every child process.
    printf '#!/usr/bin/env bash\nexec cc "$@" -Xlinker -rpath -Xlinker %q\n' "$prefix/lib" >"$prefix/bin/orcjit-linker"
    chmod +x "$prefix/bin/orcjit-linker"
    echo "Run cargo through scripts/setup from now on, or in the shell that \`scripts/setup bash\` starts." >&2
}

# With no conda client at hand, the conda project's own library is borrowed from PyPI.
install_with_rattler() { # prefix, packages...
    if ! python3 -c 'import ensurepip' 2>/dev/null && command -v apt-get >/dev/null; then
        apt_install python3-venv ca-certificates
    fi
    if ! python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 8))' 2>/dev/null; then
        echo "error: this needs micromamba, conda, or Python 3.8 or later; install one, and run this again" >&2
        exit 1
    fi
    (
        scratch=$(mktemp -d "$1.XXXXXX")
        trap 'rm -rf "$scratch"' EXIT
        python3 -m venv "$scratch"
        "$scratch/bin/python" -m pip install -q --disable-pip-version-check --only-binary :all: 'py-rattler==0.25.*'
        RATTLER_CACHE_DIR=$scratch/cache "$scratch/bin/python" - "$@" <<'END'
import asyncio, sys
import rattler

async def main(prefix, *packages):
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix)

asyncio.run(main(*sys.argv[1:]))
END
    ) >&2
}

# Exports what cargo needs to link with that LLVM.
use_conda_llvm() { # prefix
    local host
    if command -v rustc >/dev/null; then
        host=$(rustc -vV | sed -n 's/^host: //p' | tr a-z- A-Z_)
        export "CARGO_TARGET_${host}_LINKER=$1/bin/orcjit-linker"
    fi
    # Unlike Apple's and Homebrew's, this clang does not know where the SDK's headers are.
    if [[ $(uname) == Darwin ]]; then
        export SDKROOT=${SDKROOT:-$(xcrun --show-sdk-path)}
    fi
}
