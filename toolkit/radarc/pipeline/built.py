"""A bundle's code, compiled and loaded."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from radarc.codegen.schedule import Plan
from radarc.firmware_templates.harness import Model, read_manifest
from radarc.pipeline.bundle import write_bundle
from radarc.pipeline.source import Source
from radarc.runtime.build import Toolchain, compile_library
from radarc.runtime.machines import running_builds, target_build
from radarc.runtime.resources import memory_figures
from radarc.target import Target


class Built:
    """The library of the bundle in `folder`. Unless it is `alone`, a native build joins it."""

    def __init__(self, folder: Path, tools: Toolchain, alone: bool = False) -> None:
        self._tools = tools
        self._stacks = compile_library(folder, tools, folder / read_manifest(folder)["library"])
        self.builds = (
            {tools: target_build(folder, tools)} if alone else running_builds(folder, tools)
        )

    @property
    def own(self) -> Model:
        """The target's library, or the native build if this machine cannot run that."""
        return next(iter(self.builds.values()))

    @property
    def native(self) -> Model:
        return list(self.builds.values())[-1]

    def memory(self) -> dict[str, Any]:
        """This reads the folder."""
        return memory_figures(self.own, self._tools, self._stacks)


@contextmanager
def throwaway_bundle(name: str, source: Source, target: Target) -> Iterator[tuple[Path, Plan]]:
    """To be measured and never shipped, so it has only what its library needs."""
    bare = replace(source, onnx=None, checkpoint=None)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        folder = Path(temporary)
        yield folder, write_bundle(folder, name, bare, target, self_tested=False)
