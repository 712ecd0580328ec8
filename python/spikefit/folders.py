"""A folder as one file, for an upload."""

import contextlib
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO


def _unless_hidden(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """The server would leave hidden files out anyway, and a clone's .git is as large as its text."""
    return None if Path(entry.name).name.startswith(".") else entry


@contextlib.contextmanager
def packed(folder: Path) -> Iterator[IO[bytes]]:
    """A temporary tar of the folder. Links are followed, as the command line follows them."""
    with tempfile.TemporaryFile() as file:
        with tarfile.open(fileobj=file, mode="w", dereference=True) as archive:
            for path in sorted(folder.iterdir()):
                archive.add(path, path.name, filter=_unless_hidden)
        file.seek(0)
        yield file
