"""Adds the parts that are written in Rust: their sources to the sdist, and their builds to the wheel.

ORCJIT_LIBRARY names a C library that is built already, and ORCJIT_PROFILE another profile than `release`.
"""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# What a build of the C library reads. The sdist has these under `rust`.
LIBRARY_SOURCES = (
    "Cargo.toml",
    "build",
    "build.rs",
    "capi/Cargo.lock",
    "capi/Cargo.toml",
    "capi/build.rs",
    "capi/src",
    "docs",
    "shim",
    "src",
)


def build(crate: Path, *flags: str) -> Path:
    """Builds the crate's one library or program, with these flags for its own run of rustc."""
    command = ["cargo", "rustc", "--locked", "--message-format=json-render-diagnostics"]
    command.append(f"--profile={os.environ.get('ORCJIT_PROFILE', 'release')}")
    if sys.platform == "win32" and "CARGO_BUILD_TARGET" not in os.environ:
        # Without a target, cargo applies +crt-static to llvm-sys's build script, which then fails.
        command.append("--target=host-tuple")
    environment = {"PYO3_PYTHON": sys.executable, **os.environ}
    output = subprocess.check_output([*command, "--", *flags], cwd=crate, env=environment)
    artifacts = [message for message in map(json.loads, output.splitlines()) if "filenames" in message]
    return Path(artifacts[-1]["filenames"][0])


def binaries(root: Path, checkout: Path) -> dict[Path, str]:
    """Each file that the package needs, with its name there."""
    library = Path(os.environ.get("ORCJIT_LIBRARY") or build(checkout / "capi")).resolve()
    # On Linux, DT_RUNPATH would let another liborcjit in LD_LIBRARY_PATH come first.
    rpath = "-rpath,@loader_path" if sys.platform == "darwin" else "--disable-new-dtags,-rpath,$ORIGIN"
    if sys.platform == "win32":
        extension, program, flags = "_call.pyd", "orcjit.exe", []
    else:
        extension, program = "_call.abi3.so", "orcjit"
        flags = [f"-Lnative={library.parent}", f"-Clink-arg=-Wl,{rpath}"]
    return {
        library: library.name,
        build(root / "native"): extension,
        build(root / "launcher", *flags): program,
    }


class Hook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        checkout = root / "rust" if (root / "PKG-INFO").exists() else root.parent
        if self.target_name == "sdist":
            build_data["force_include"] |= {str(checkout / name): f"rust/{name}" for name in LIBRARY_SOURCES}
            return
        for file, name in binaries(root, checkout).items():
            build_data["force_include"][str(file)] = f"orcjit/{name}"
        oldest = self.metadata.core.requires_python.removeprefix(">=").replace(".", "")
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data["tag"] = f"cp{oldest}-abi3-{platform}"
        build_data["pure_python"] = False
