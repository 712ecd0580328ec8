"""Puts the programs and libraries into the wheel. Under pip, it first builds them."""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

COMPLETIONS = ("share/bash-completion", "share/fish", "share/zsh")


class ProgramHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise SystemExit("spikefit has no editable install. Use scripts/run, with python/ on PYTHONPATH.")
        tree = Path(os.environ.get("SPIKEFIT_TREE") or self._build_tree())
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-manylinux_2_28_x86_64"
        build_data["force_include"][str(tree)] = "spikefit"
        build_data["shared_data"] = {str(tree / folder): folder for folder in COMPLETIONS}

    def _build_tree(self) -> Path:
        self._work = tempfile.TemporaryDirectory(prefix="spikefit-")
        tree = Path(self._work.name, "tree")
        if subprocess.run([Path(self.root, "scripts", "package"), "--tree", tree], check=False).returncode != 0:
            raise SystemExit("spikefit could not be built. The lines above say why.")
        return tree
