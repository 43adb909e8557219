"""Puts liborcjit in the wheel: the one that `ORCJIT_LIBRARY` names, or else a release build."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def build_library(checkout: Path) -> Path:
    command = ["cargo", "build", "--release", "--locked", "--message-format=json-render-diagnostics"]
    if sys.platform == "win32" and "CARGO_BUILD_TARGET" not in os.environ:
        # Without a target, cargo applies +crt-static to llvm-sys's build script, which then fails.
        command.append("--target=host-tuple")
    messages = map(json.loads, subprocess.check_output(command, cwd=checkout / "capi").splitlines())
    ours = [message for message in messages if message.get("target", {}).get("kind") == ["cdylib"]]
    return Path(ours[-1]["filenames"][0])


class Hook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        checkout = Path(self.root).parent
        library = Path(os.environ.get("ORCJIT_LIBRARY") or build_library(checkout)).resolve()
        build_data["force_include"][str(library)] = f"orcjit/{library.name}"
        for name in ("LICENSE-APACHE", "LICENSE-MIT", "NOTICE"):
            build_data["extra_metadata"][str(checkout / name)] = name
        # ctypes needs no particular Python.
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data["pure_python"] = False
