"""Completes an installed tree with its libraries, notices and shell completion. scripts/package runs it.

assemble.py TREE TOOLS CUDA, where CUDA is 12, 13 or none.
"""

import sys
from pathlib import Path

from libraries import gather, output
from notices import Notice, conda_notices, crate_notices, render, rust_notice

ROOT = Path(__file__).parents[1]
COMPLETIONS = {
    "bash": "share/bash-completion/completions/spikefit",
    "fish": "share/fish/vendor_completions.d/spikefit.fish",
    "zsh": "share/zsh/site-functions/_spikefit",
}


def assemble(tree: Path, tools: Path, cuda: str) -> None:
    shipped = gather(tree, tools)

    notices = [*conda_notices(tools / "build", shipped)]
    if cuda != "none":
        notices += conda_notices(tools / f"cuda{cuda}", shipped)
    notices.append(rust_notice())
    notices += crate_notices(ROOT / "src/text/modules/tokenizers/Cargo.toml")
    notices.append(Notice("The web page's packages", "", [ROOT / "build/release/web/dist/licenses.txt"]))
    (tree / "THIRD-PARTY-NOTICES.txt").write_text(render(notices), encoding="utf-8")

    for shell, name in COMPLETIONS.items():
        (tree / name).parent.mkdir(parents=True)
        (tree / name).write_text(output(tree / "bin" / "spikefit", "completion", shell), encoding="utf-8")


if __name__ == "__main__":
    assemble(Path(sys.argv[1]), Path(sys.argv[2]).resolve(), sys.argv[3])
