"""Compiles the kernel's libraries. It needs only the standard library, as installers run it.

In a checkout, `python service/zscale/kernels/build.py` rebuilds what is out of date. `CC` and
`CFLAGS` are respected. Without a working C compiler, the one in the package `ziglang` is used.
"""

import os
import platform
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

FOLDER = Path(__file__).parent

# For each wheel's platform tag, Zig's name of the target.
TARGETS = {
    "manylinux_2_17_x86_64": "x86_64-linux-gnu.2.17",
    "manylinux_2_17_aarch64": "aarch64-linux-gnu.2.17",
    "musllinux_1_2_x86_64": "x86_64-linux-musl",
    "musllinux_1_2_aarch64": "aarch64-linux-musl",
    "macosx_11_0_x86_64": "x86_64-macos.11.0",
    "macosx_11_0_arm64": "aarch64-macos.11.0",
    "win_amd64": "x86_64-windows-gnu",
    "win_arm64": "aarch64-windows-gnu",
}

_FLAGS = ["-std=c11", "-O3", "-g0", "-shared", "-fPIC", "-fvisibility=hidden", "-Wall", "-Wextra"]
_FLAGS += ["-Wno-psabi"]  # vectors are passed only between functions of one build
# These come after the user's flags, because the results depend on them.
_EXACT_ARITHMETIC = ["-fno-fast-math", "-ffp-contract=off"]


def system_compiler() -> list[str] | None:
    """The command of a C compiler that works here, if there is one."""
    if sys.platform == "win32":  # Microsoft's compiler has no vector extensions
        return None
    command = shlex.split(os.environ.get("CC") or "cc")
    try:
        subprocess.run(
            [*command, "-fsyntax-only", FOLDER / "src" / "cpu.c"], check=True, capture_output=True
        )
    except (OSError, subprocess.CalledProcessError):
        return None
    return command


def build(folder: Path, platform_tag: str | None = None) -> list[Path]:
    """Compile the libraries into `folder`, for this machine or for one of `TARGETS`."""
    zig = [sys.executable, "-m", "ziglang", "cc", "-mcpu=baseline", "-s"]
    if platform_tag:
        compiler = [*zig, "-target", TARGETS[platform_tag]]
    else:
        compiler = system_compiler() or zig
    flags = [*_FLAGS, *shlex.split(os.environ.get("CFLAGS", "")), *_EXACT_ARITHMETIC]
    sources = sorted(map(str, FOLDER.glob("src/*.c")))
    libraries = _libraries(platform_tag)
    # A library is replaced whole, because a running process may have the old one mapped.
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        for name, instructions in libraries.items():
            built = Path(scratch, name)
            command = [*compiler, *flags, *instructions, *sources, "-lm", "-o", str(built)]
            subprocess.run(command, check=True)
            built.replace(folder / name)
    return [folder / name for name in libraries]


def _libraries(platform_tag: str | None) -> dict[str, list[str]]:
    """The file name of each library that a platform gets, and the flags for its instructions."""
    target = platform_tag or f"{sys.platform}_{platform.machine().lower()}"
    suffix = ".dll" if target.startswith("win") else ".so"
    libraries: dict[str, list[str]] = {f"kernel-baseline{suffix}": []}
    if target.endswith(("x86_64", "amd64")):
        libraries[f"kernel-avx2{suffix}"] = ["-mavx2", "-mfma"]
    return libraries


def _is_up_to_date() -> bool:
    changed = max(path.stat().st_mtime for path in [Path(__file__), *FOLDER.glob("src/*")])
    libraries = [FOLDER / name for name in _libraries(None)]
    return all(path.exists() and path.stat().st_mtime >= changed for path in libraries)


if __name__ == "__main__" and not _is_up_to_date():
    build(FOLDER)
