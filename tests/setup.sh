#!/usr/bin/env bash
# Tests the choices of scripts/setup on systems that are not at hand. Each case has a PATH of its
# own, on which the package managers are stand-ins that log their arguments.
# shellcheck disable=SC2016 # The stand-ins expand their own variables.
set -euo pipefail
setup=$(cd "$(dirname "$0")/.." && pwd)/scripts/setup
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

tool() { # name, body
    printf '#!/bin/sh\necho "%s $*" >>"$HOME/log"\n%s\n' "$1" "${2:-}" >"$home/bin/$1"
    chmod +x "$home/bin/$1"
}

# Starts a case. No real system has LLVM 99, so this machine's own is never found.
system() { # name, uname
    echo "setup: $1"
    home="$scratch/$1"
    conda=$home/.local/share/orcjit/llvm-99
    mkdir -p "$home/bin"
    for name in bash cat chmod dirname env grep ln mkdir printenv rm sed sort tr; do
        ln -s "$(command -v "$name")" "$home/bin/"
    done
    tool id 'echo 0'
    tool uname "echo $2"
    tool c++
    tool rustc 'echo "host: some-host-triple"'
    tool unpack-llvm 'mkdir -p "$1/bin"
        printf "#!/bin/sh\n[ \$1 = --version ] && echo 99.1.0 || echo \"$1\"\n" >"$1/bin/llvm-config"
        chmod +x "$1/bin/llvm-config"'
    tool micromamba 'unpack-llvm "$4"; : >"$4/bin/clang"'
}

# Leaves in the log what was run, what was printed, the command's environment, and the exit status.
run() { # variables...
    local status=0
    : >"$home/log"
    env -i "HOME=$home" "PATH=$home/bin" LLVM_VERSION=99 "$@" "$setup" env >>"$home/log" 2>&1 || status=$?
    echo "status $status" >>"$home/log"
}

fail() {
    cat "$home/log"
    echo "error: $1" >&2
    exit 1
}
has() { for text; do grep -qF -- "$text" "$home/log" || fail "expected \`$text\`"; done; }
lacks() { for text; do ! grep -qF -- "$text" "$home/log" || fail "did not expect \`$text\`"; done; }

system 'Ubuntu without that LLVM, and with a dead source' Linux
tool dpkg-query 'exit 1'
tool apt-get 'case $* in *update* | *llvm-99*) exit 100 ;; esac'
run
has 'status 0' 'install --no-install-recommends g++' 'llvmdev=99' "LLVM_SYS_991_PREFIX=$conda" \
    "CARGO_TARGET_SOME_HOST_TRIPLE_LINKER=$conda/bin/orcjit-linker" "PATH=$home/bin:$conda/bin"
run
has 'status 0' "LLVM_SYS_991_PREFIX=$conda"
lacks apt-get micromamba
tool cc 'printf "<%s>" "$@" >>"$HOME/log"'
HOME=$home PATH=$home/bin "$conda/bin/orcjit-linker" a.o
has "<a.o><-Xlinker><-rpath><-Xlinker><$conda/lib>"

system 'Debian whose lists name files that are gone' Linux
tool dpkg-query 'exit 1'
tool apt-get 'case $* in *--simulate*) ;; *llvm-99*) exit 100 ;; esac'
run
has 'status 0' 'llvmdev=99'

system 'an interrupted download' Linux
tool micromamba 'unpack-llvm "$4"; exit 1'
run
has 'status 1'
run
has 'llvmdev=99'

system 'no conda client and no Python' Linux
rm "$home/bin/micromamba"
run
has 'status 1' 'this needs micromamba, conda, or Python'

system 'Fedora with that LLVM' Linux
tool rpm 'exit 1'
tool dnf 'case $* in
    *repoquery*) echo llvm99-devel ;;
    *) unpack-llvm "$HOME/llvm99"; ln -s "$HOME/llvm99/bin/llvm-config" "$HOME/bin/llvm-config-99" ;;
    esac'
run
has 'status 0' 'dnf install -y llvm-devel(major) = 99'
lacks micromamba LLVM_SYS
tool rpm 'printf "%s(major) = 99\n" llvm llvm-devel llvm-static compiler-rt clang'
run
has 'status 0'
lacks dnf

system 'Fedora without that LLVM' Linux
tool rpm 'printf "%s(major) = 98\n" llvm-devel llvm-static compiler-rt clang'
tool dnf
run
has 'status 0' 'llvmdev=99' "LLVM_SYS_991_PREFIX=$conda"

system 'macOS with a bottle' Darwin
tool brew 'case $1 in
    list) exit 1 ;;
    install) unpack-llvm "$HOME/brew/opt/llvm@99" ;;
    --prefix) echo "$HOME/brew" ;;
    esac'
run LIBRARY_PATH=/mine
has 'status 0' "LLVM_SYS_991_PREFIX=$home/brew/opt/llvm@99" "LIBRARY_PATH=$home/brew/opt/zstd/lib:/mine"
lacks micromamba

system 'macOS without a bottle' Darwin
tool brew 'exit 1'
tool xcrun 'echo /sdk'
run
has 'status 0' 'brew install --force-bottle llvm@99' "LLVM_SYS_991_PREFIX=$conda" SDKROOT=/sdk

system "the user's own LLVM" Linux
tool apt-get
run "LLVM_SYS_991_PREFIX=$home/mine"
has 'status 1' 'which holds no LLVM 99'
HOME=$home "$home/bin/unpack-llvm" "$home/mine"
run "LLVM_SYS_991_PREFIX=$home/mine"
has 'status 0' "LLVM_SYS_991_PREFIX=$home/mine"
lacks apt-get micromamba
