"""One HTTP call. It follows no redirect and takes no proxy, so the token goes to the given address alone."""

import contextlib
import http.client
import json
from collections.abc import Iterator, Mapping
from typing import IO, Any
from urllib.parse import quote, urlencode, urlsplit

from . import home
from .errors import Error, Unreachable, from_answer

PREFIX = "/api/language-mode"
BLOCK = 1 << 20


def _plain(value: Any) -> Any:
    """Turns a NumPy or PyTorch scalar into a plain number."""
    if hasattr(value, "item"):
        return value.item()
    raise TypeError(f"{value!r} cannot be sent as JSON.")


def encode(body: Mapping[str, Any]) -> bytes:
    return json.dumps(dict(body), default=_plain).encode()


def batches(texts: list[str]) -> Iterator[list[str]]:
    """The texts in order, in lists that each fit the server's limit of 1 MiB on a body, unless one text does not."""
    start, size = 0, 0
    for end, text in enumerate(texts):
        more = len(json.dumps(text)) + len(", ")
        if size + more > 1_000_000 and end > start:
            yield texts[start:end]
            start, size = end, 0
        size += more
    yield texts[start:]


def _failure(response: http.client.HTTPResponse) -> Error:
    try:
        return from_answer(response.status, json.loads(response.read())["detail"])
    except ValueError, LookupError, TypeError, AttributeError:  # The body is not spikefit's: a proxy has answered.
        return Error(f"The server answered {response.status} {response.reason}.", response.status)


def call(
    url: str,
    method: str,
    path: tuple[str, ...],
    query: Mapping[str, Any],
    body: bytes | IO[bytes] | None,
    token: str | None,
    timeout: float | None,
) -> Iterator[bytes]:
    """The answer's body, in blocks. Query parameters that are None are left out.

    With no `token`, the local home's is sent if the server is that home's own.
    """
    address = urlsplit(url)
    if address.scheme not in ("http", "https") or not address.hostname:
        raise Unreachable(f"The address must look like http://HOST:PORT, not {url!r}.")
    base_path = address.path.rstrip("/")
    target = base_path + PREFIX + "".join("/" + quote(segment, safe="") for segment in path)
    if given := {name: value for name, value in query.items() if value is not None}:
        target += "?" + urlencode(given)
    kind = http.client.HTTPSConnection if address.scheme == "https" else http.client.HTTPConnection
    try:
        with contextlib.closing(kind(address.netloc, timeout=timeout, blocksize=BLOCK)) as connection:
            token = token or home.token_for(connection, base_path)
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            if body is not None:
                headers["Content-Type"] = "application/json" if isinstance(body, bytes) else "application/octet-stream"
            # A server that refuses an upload may stop reading it, and its answer says why.
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                connection.request(method, target, body, headers)
            response = connection.getresponse()
            if response.status >= 300:
                raise _failure(response)
            while block := response.read(BLOCK):
                yield block
            if response.length:
                raise http.client.IncompleteRead(b"", response.length)
    except (OSError, http.client.HTTPException) as error:
        raise Unreachable(f"There was no whole answer from {url}: {error}") from error
