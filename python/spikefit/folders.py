"""A folder as one file, for an upload, and back again."""

import contextlib
import shutil
import tarfile
import tempfile
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import IO

# The files of a model folder that an import reads.
MODEL_FILES = ("artifact_manifest.json", "config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")


def _unless_hidden(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """The server would leave hidden files out anyway, and a clone's .git is as large as its text."""
    return None if Path(entry.name).name.startswith(".") else entry


@contextlib.contextmanager
def packed(folder: Path, only: Container[str] | None = None) -> Iterator[IO[bytes]]:
    """A temporary tar of the folder. Links are followed, as the command line follows them."""
    with tempfile.TemporaryFile() as file:
        with tarfile.open(fileobj=file, mode="w", dereference=True) as archive:
            for path in sorted(folder.iterdir()):
                if only is None or (path.name in only and path.is_file()):
                    archive.add(path, path.name, filter=_unless_hidden)
        file.seek(0)
        yield file


def unpack(tar: Iterable[bytes], folder: Path) -> None:
    """Writes a tar's files into a missing or empty folder, once all of it has come. Only their own names are used."""
    if folder.exists() and any(folder.iterdir()):
        raise FileExistsError(f"{folder} already holds files.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=folder if folder.exists() else folder.parent) as file:
        file.writelines(tar)
        file.seek(0)
        folder.mkdir(exist_ok=True)
        with tarfile.open(fileobj=file, mode="r:") as archive:
            for entry in archive:
                if entry.isfile() and (content := archive.extractfile(entry)):
                    with (folder / Path(entry.name).name).open("xb") as copy:
                        shutil.copyfileobj(content, copy)
