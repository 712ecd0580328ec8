"""Who may call the server."""

import os
import socket
import stat

import pytest
from harness import API, BUILD, TINY


def bearer(spikefit):
    return {"Authorization": "Bearer " + (spikefit.home / "token").read_text().strip()}


def test_the_token_is_private_and_kept(spikefit, server):
    token = (spikefit.home / "token").read_text().strip()
    assert len(token) == 64
    assert stat.S_IMODE((spikefit.home / "token").stat().st_mode) == 0o600
    assert server.url.startswith("http://127.0.0.1:")
    assert server.get("jobs", {"Host": "gpu.example", **bearer(spikefit)}).status == 200
    assert spikefit.serve().get("jobs", {"Host": "gpu.example", "Authorization": f"bearer {token}"}).status == 200
    assert token not in server.log.read_text()


def test_the_owner_needs_no_token_under_any_loopback_name(server):
    for host in (f"localhost:{server.port}", "LOCALHOST:9000", "127.0.0.1", "[::1]:80"):
        assert server.get("jobs", {"Host": host, "Origin": f"http://{host}"}).status == 200, host


@pytest.mark.parametrize(
    ("status", "headers"),
    [
        (403, {"Host": "other.example"}),
        (403, {"Host": "localhost.other.example:80"}),
        (403, {"Host": "127.0.0.1.other.example", "Origin": "http://127.0.0.1.other.example"}),
        (403, {"Origin": "http://other.example"}),
        (403, {"Origin": "http://127.0.0.1:1"}),
        (403, {"Origin": "null"}),
        (401, {"X-Forwarded-For": "192.0.2.1"}),
        (401, {"Forwarded": "for=192.0.2.1"}),
        (401, {"Forwarded": "for=192.0.2.1", "Authorization": "Bearer wrong"}),
        (401, {"Forwarded": "for=192.0.2.1", "Authorization": "Bearer "}),
    ],
)
def test_a_foreign_call_needs_the_token(spikefit, server, status, headers):
    answer = server.post("train/start", TINY, headers)
    assert answer.status == status
    assert "token" in answer.detail["message"]
    assert "Access-Control-Allow-Origin" not in answer.headers
    assert server.get("jobs", headers | bearer(spikefit)).json["jobs"] == []


def test_another_local_user_needs_the_token(spikefit):
    is_root = os.geteuid() == 0
    server = spikefit.serve() if is_root else spikefit.serve(LD_PRELOAD=BUILD / "stand-in" / "libother_user.so")

    def status(headers):
        connection = server.connect()
        os.seteuid(65534 if is_root else os.getuid())
        try:
            connection.sock = socket.socket()  # It belongs to whoever made it.
        finally:
            os.seteuid(os.getuid())
        with connection.sock:
            connection.sock.connect(("127.0.0.1", server.port))
            connection.request("GET", f"{API}/jobs", headers=headers)
            with connection.getresponse() as response:
                return response.status

    assert status({}) == 401
    assert status(bearer(spikefit)) == 200


def test_with_spikefit_token_everyone_needs_it_except_for_the_page_and_health(spikefit):
    server = spikefit.serve(SPIKEFIT_TOKEN="s3cret")
    document = server.get("/openapi.json", {"Authorization": "Bearer s3cret"}).json
    routes = [(method.upper(), path) for path, methods in document["paths"].items() for method in methods]
    assert len(routes) > 20
    for method, path in [*routes, ("GET", "/nothing")]:
        answer = server.call(method, path.replace("{id}", "x"))
        assert answer.status == (200 if path == "/healthz" else 401), path
        assert answer.headers["WWW-Authenticate"] == (None if path == "/healthz" else "Bearer")
    assert server.get("/", {"Host": "gpu.example"}).status == 200


@pytest.mark.parametrize("token", ["", "two words", "100%41"])
def test_a_token_that_could_not_protect_or_match_stops_the_start(spikefit, token):
    done = spikefit.run("serve", "--port", "0", SPIKEFIT_TOKEN=token)
    assert (done.returncode, done.stdout) == (2, "")
    assert "SPIKEFIT_TOKEN" in done.stderr
