"""Makes the sdist, and from that a wheel to distribute, around a C library that is built already.

The wheel gets the licences of the Rust code in it, and those that the arguments name.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LICENSE_NAMES = ("LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE")


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, encoding="utf-8").strip()


def tool(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", *arguments], check=True)


def linked_crates(crate: Path) -> dict[str, Path]:
    """The folder of each crate from a registry that goes into a build of this one."""
    options = ("--locked", f"--manifest-path={crate / 'Cargo.toml'}")
    tree = output("cargo", "tree", *options, "--edges=normal,no-proc-macro", "--prefix=none", "--color=never")
    linked = {" ".join(line.split()[:2]) for line in tree.splitlines()}
    packages = json.loads(output("cargo", "metadata", *options, "--format-version=1"))["packages"]
    folders = {
        f"{p['name']} v{p['version']}": Path(p["manifest_path"]).parent for p in packages if p["source"]
    }
    return {name: folder for name, folder in folders.items() if name in linked}


def crate_licenses() -> str:
    """Each distinct text once, under the names of the crates that have it."""
    holders = defaultdict(list)
    for name, folder in sorted(
        (linked_crates(ROOT / "capi") | linked_crates(ROOT / "python/native")).items()
    ):
        files = [file for file in sorted(folder.iterdir()) if file.name.upper().startswith(LICENSE_NAMES)]
        if not files:
            sys.exit(f"error: {name} comes with no licence file")
        for file in files:
            holders[file.read_text("utf-8").strip()].append(name)
    return "\n".join(f"==== {', '.join(names)}\n\n{text}\n" for text, names in holders.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("platform", help="the wheel's platform tag")
    parser.add_argument("dist", type=Path, help="the folder for both results")
    parser.add_argument("licenses", nargs="+", metavar="NAME=FILE", help="LLVM's, and those of what it links")
    arguments = parser.parse_args()
    licenses = dict(pair.split("=", 1) for pair in arguments.licenses)
    licenses["rust-std.html"] = output("rustc", "--print=sysroot") + "/share/doc/rust/COPYRIGHT-library.html"
    os.environ["ORCJIT_LIBRARY"] = str(arguments.library.resolve())

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        tool("build", "--sdist", "--outdir", scratch, ROOT / "python")
        [sdist] = scratch.glob("*.tar.gz")
        with tarfile.open(sdist) as archive:
            archive.extractall(scratch, filter="data")
        source = scratch / sdist.name.removesuffix(".tar.gz")
        for name, file in licenses.items():
            shutil.copyfile(file, source / f"LICENSE-{name}")
        (source / "LICENSE-rust-crates").write_text(crate_licenses(), "utf-8")
        tool("build", "--wheel", "--outdir", scratch, source)
        tool("wheel", "tags", "--remove", f"--platform-tag={arguments.platform}", *scratch.glob("*.whl"))
        [wheel] = scratch.glob("*.whl")
        tool("twine", "check", "--strict", sdist, wheel)
        arguments.dist.mkdir(parents=True, exist_ok=True)
        for result in (sdist, wheel):
            shutil.copy(result, arguments.dist)


if __name__ == "__main__":
    main()
