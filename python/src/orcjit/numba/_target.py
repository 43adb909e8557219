"""Turns the options of Numba's target machine into orcjit's."""

import warnings
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import orcjit

llvm: Any = import_module("llvmlite.binding")


def compiler(machine: Mapping[str, Any]) -> orcjit.Compiler:
    """`machine` has the arguments of llvmlite's `create_target_machine`."""
    # llvmlite has optimised the IR already, with Numba's own passes. It has debug info only on request.
    options = orcjit.Options(passes="", opt_level=int(machine["opt"]), debug_info=True, share_weak=True)
    cpu, features = machine.get("cpu", ""), machine.get("features", "")
    # Where Numba only asks for the host, orcjit's own probe decides, since it also asks the OS.
    if cpu != llvm.get_host_cpu_name():
        options["cpu"] = cpu or "generic"
    if "cpu" in options or features != _host_features():
        options["features"] = _usable(features)
    return orcjit.Compiler(**options)


def _host_features() -> str:
    try:
        return str(llvm.get_host_cpu_features().flatten())
    except RuntimeError:
        return ""


def _usable(features: str) -> str:
    """Leaves out features that orcjit's LLVM does not know, as MCJIT does. llvmlite's may be older."""
    # llvmlite lists x86's mode among the host's features, but the triple decides that.
    switches = [switch for switch in features.split(",") if switch and switch[1:] != "64bit"]
    if not _is_accepted(",".join(switches)):
        unknown = [switch for switch in switches if not _is_accepted(switch)]
        switches = [switch for switch in switches if switch not in unknown]
        detected = {switch[1:] for switch in _host_features().split(",")}
        for switch in unknown:
            if switch[1:] not in detected:
                warnings.warn(f"ignoring the unknown CPU feature {switch!r}", RuntimeWarning, stacklevel=1)
    return ",".join(switches)


def _is_accepted(features: str) -> bool:
    try:
        orcjit.Compiler(features=features)
    except orcjit.Error:
        return False
    return True
