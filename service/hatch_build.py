"""The build hook of both distributions, which compiles the kernel into their wheels."""

import os
import runpy
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Importing the module would import zscale, whose dependencies an installer has not got yet.
_build = runpy.run_path(str(Path(__file__).parent / "zscale" / "kernels" / "build.py"))
_OTHER_PLATFORM = os.environ.get("ZSCALE_WHEEL_PLATFORM")  # one of build.py's `TARGETS`


class KernelHook(BuildHookInterface):
    def dependencies(self) -> list[str]:
        needs_zig = _OTHER_PLATFORM or not _build["system_compiler"]()
        return ["ziglang>=0.14"] if needs_zig else []

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            _build["build"](_build["FOLDER"])
            return
        self._folder = tempfile.TemporaryDirectory()  # removed when the build ends
        for library in _build["build"](Path(self._folder.name), _OTHER_PLATFORM):
            build_data["force_include"][str(library)] = f"zscale/kernels/{library.name}"
        platform = _OTHER_PLATFORM or sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")
