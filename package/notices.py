"""The licences of all that a package holds: conda-forge's libraries, Rust's crates and the page's packages."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from libraries import output

# Headers and static libraries, which no file of the package names.
COMPILED_IN = re.compile(r"cli11|cpp-httplib|nlohmann_json|cuda-(nvml-dev|cudart-static|cccl_.*)")
LICENCE_FILE = re.compile(r"licen[cs]e|copying|copyright|notice|unlicense", re.IGNORECASE)

PREFACE = """\
Third-party notices

spikefit's packages hold the software below, each under its own licence. The shared libraries in lib/ are conda-forge's
builds of the versions named, and its recipes say where their sources are. Only their search paths and debugging
sections were changed. Each can be replaced by another build of the same interface.
"""


@dataclass(frozen=True)
class Notice:
    title: str
    home: str
    files: list[Path]


def _files_under(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def _conda_info(record: dict[str, Any], prefix: Path) -> Path:
    info = Path(record["extracted_package_dir"], "info")
    if not info.is_dir():
        raise SystemExit(
            f"spikefit: the licence of {record['name']} is no longer in conda's package cache. "
            f"Delete {prefix} and run this again."
        )
    return info


def conda_notices(prefix: Path, shipped: list[Path]) -> Iterator[Notice]:
    records = [json.loads(path.read_bytes()) for path in sorted(prefix.glob("conda-meta/*.json"))]
    wanted = {str(path.relative_to(prefix)) for path in shipped if path.is_relative_to(prefix)}
    for record in records:
        if wanted.isdisjoint(record["files"]) and not COMPILED_IN.fullmatch(record["name"]):
            continue
        info = _conda_info(record, prefix)
        files = _files_under(info / "licenses")
        files += [prefix / name for name in record["files"] if name.startswith("share/licenses/")]
        if "GPL-3" in record["license"]:
            # GCC's libraries come with their exception to the GPL, but not with its text.
            linker = next(other for other in records if other["name"].startswith("ld_impl"))
            files.append(_conda_info(linker, prefix) / "licenses" / "COPYING3")
        home = json.loads((info / "about.json").read_bytes()).get("home", "")
        yield Notice(f"{record['name']} {record['version']} {record['build']} ({record['license']})", home, files)


def crate_notices(manifest: Path) -> Iterator[Notice]:
    platform = "--filter-platform=x86_64-unknown-linux-gnu"
    metadata = output("cargo", "metadata", "--quiet", "--format-version=1", platform, "--manifest-path", manifest)
    for crate in json.loads(metadata)["packages"]:
        if crate["source"] is not None:
            folder = Path(crate["manifest_path"]).parent
            files = sorted(path for path in folder.iterdir() if path.is_file() and LICENCE_FILE.match(path.name))
            title = f"{crate['name']} {crate['version']}, a Rust crate ({crate['license']})"
            yield Notice(title, crate["repository"] or "", files)


def rust_notice() -> Notice:
    """The standard library, which the tokenizers module holds."""
    licences = Path(output("rustc", "--print", "sysroot").strip(), "share/doc/rust/licenses")
    title = f"Rust {output('rustc', '--version').split()[1]}'s standard library (MIT OR Apache-2.0)"
    files = [licences / name for name in ("Apache-2.0.txt", "MIT.txt")]
    return Notice(title, "https://www.rust-lang.org", [file for file in files if file.is_file()])


def render(notices: list[Notice]) -> str:
    """Each text stands once, and later notices point to it."""
    parts = [PREFACE]
    first_holder: dict[str, str] = {}
    for notice in notices:
        parts.append(f"{'=' * 100}\n{notice.title}\n{notice.home}\n")
        if not notice.files:
            parts.append("Its package names its licence, and carries no text.\n")
        for file in notice.files:
            text = file.read_text(encoding="utf-8", errors="replace").strip("\n")
            seen = first_holder.get(text)
            parts.append(f"--- {file.name}: the same as {seen}\n" if seen else f"--- {file.name}\n{text}\n")
            first_holder.setdefault(text, f"{file.name} of {notice.title}")
    return "\n".join(parts)
