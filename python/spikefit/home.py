"""The token of the local spikefit home, and the check that a server is that home's own."""

import hmac
import http.client
import ipaddress
import json
import os
import secrets
import socket
from pathlib import Path


def token_file() -> Path:
    """Where the spikefit command keeps it, under the same environment."""
    if home := os.environ.get("SPIKEFIT_HOME"):
        return Path(home, "token")
    data = Path(os.environ.get("XDG_DATA_HOME", ""))
    return (data if data.is_absolute() else Path(os.path.expanduser("~/.local/share"))) / "spikefit" / "token"


def stored_token() -> str | None:
    try:
        return token_file().read_text("ascii").rstrip(" \r\n")
    except OSError, ValueError:
        return None


def token_for(connection: http.client.HTTPConnection, base_path: str) -> str | None:
    """The home's token, if the server at the other end proves that it has it too. Send it on this connection only.

    An address proves nothing: another user's program can listen on the same port, and a tunnel can lead anywhere.
    """
    token = stored_token()
    if token is None:
        return None
    connection.connect()
    host, port = connection.sock.getpeername()[:2]
    if host != connection.sock.getsockname()[0] and not ipaddress.ip_address(host).is_loopback:
        return None
    challenge = secrets.token_hex(16)
    connection.request("GET", f"{base_path}/healthz?challenge={challenge}")
    try:
        proof = json.loads(connection.getresponse().read(4096))["proof"].encode()
    except ValueError, LookupError, TypeError, AttributeError:
        proof = b""
    signed = f"{challenge} {socket.gethostname()} {host.removeprefix('::ffff:')} {port}"
    if not hmac.compare_digest(proof, hmac.new(token.encode(), signed.encode(), "sha256").hexdigest().encode()):
        connection.close()
        return None
    connection.auto_open = 0  # A new connection might reach another program.
    return token
