"""Who may call the server, and who is shown or sent its token."""

import contextlib
import os
import pty
import select
import socket
import socketserver
import stat
import subprocess
import threading

import pytest
import spikefit as sdk
from harness import API, BINARY, TIMEOUT, TINY, Connection, wait_for

NO_TOKEN = {"Authorization": None}


@contextlib.contextmanager
def forwarder(server):
    """A plain TCP forwarder that the server's own user runs, as `ssh -L` is. Gives its port, and what it carried."""
    carried = bytearray()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", server.port)) as far, contextlib.suppress(OSError):
                other = {self.request: far, far: self.request}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                    carried.extend(data)
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.01,)).start()
        try:
            yield relay.server_address[1], carried
        finally:
            relay.shutdown()


@pytest.fixture
def local_home(spikefit, monkeypatch):
    """This process shares the command's home, and has no token of its own."""
    monkeypatch.setenv("SPIKEFIT_HOME", str(spikefit.home))
    monkeypatch.delenv("SPIKEFIT_TOKEN", raising=False)


def test_the_token_is_private_and_kept(spikefit, server):
    assert len(server.token) == 64
    assert stat.S_IMODE((spikefit.home / "token").stat().st_mode) == 0o600
    assert server.url.startswith("http://127.0.0.1:")
    assert (
        spikefit.serve().get("jobs", {"Host": "gpu.example", "Authorization": f"bearer {server.token}"}).status == 200
    )


def test_every_route_but_the_page_and_health_needs_the_token_even_from_the_owner(spikefit, server):
    document = server.get("/openapi.json").json
    routes = [(method.upper(), path) for path, methods in document["paths"].items() for method in methods]
    assert len(routes) > 20
    routes.remove(("GET", "/healthz"))
    for method, path in [*routes, ("GET", "/nothing"), ("PUT", f"{API}/jobs")]:
        answer = server.call(method, path.replace("{id}", "x"), None, NO_TOKEN)
        assert (answer.status, answer.headers["WWW-Authenticate"]) == (401, "Bearer"), path
        assert str(spikefit.home / "token") in answer.detail["message"]
    assert server.get("/", NO_TOKEN).status == 200
    assert server.get("/healthz", NO_TOKEN).json == {"status": "ok"}


def test_a_forwarder_that_the_owner_runs_lets_nobody_in(server):
    with forwarder(server) as (port, _):
        for headers, status in ((NO_TOKEN, 401), ({}, 200)):
            with contextlib.closing(Connection(f"127.0.0.1:{port}", server.token)) as connection:
                connection.request("GET", f"{API}/jobs", None, headers)
                with connection.getresponse() as response:
                    assert response.status == status


def test_a_wrong_token_starts_nothing(server):
    for given in ("Bearer wrong", "Bearer ", f"Bearer {server.token[:-1]}", f"Basic {server.token}", server.token):
        answer = server.post("train/start", TINY, {"Authorization": given, "Origin": "http://other.example"})
        assert (answer.status, answer.detail["code"]) == (401, "token_wrong")
        assert "Access-Control-Allow-Origin" not in answer.headers
    assert server.get("jobs").json["jobs"] == []


def test_spikefit_token_takes_the_place_of_the_file(spikefit, server):
    guarded = spikefit.serve(SPIKEFIT_TOKEN="s3cret")
    assert guarded.get("jobs").status == 200
    assert "SPIKEFIT_TOKEN" in guarded.get("jobs", {"Authorization": f"Bearer {server.token}"}).detail["message"]
    assert guarded.get("/healthz?challenge=a").json == {"status": "ok"}


@pytest.mark.parametrize("token", ["", "two words", "100%41"])
def test_a_token_that_could_not_protect_or_match_stops_the_start(spikefit, token):
    done = spikefit.run("serve", "--port", "0", SPIKEFIT_TOKEN=token)
    assert (done.returncode, done.stdout) == (2, "")
    assert "SPIKEFIT_TOKEN" in done.stderr


def test_the_link_is_shown_on_a_terminal(spikefit, tmp_path):
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, (tmp_path / "log").open("w") as log:
        env = spikefit.env | {"SPIKEFIT_TOKEN": "a&b"}
        process = subprocess.Popen([BINARY, "serve", "--port", "0"], env=env, stdout=terminal, stderr=log)
        spikefit.processes.append(process)
        os.close(terminal)
        url = shown.readline().decode().split()[-1]
        process.terminate()
        assert process.wait(TIMEOUT) == 0
        assert shown.readline().decode().split()[-1] == f"{url}/#token=a%26b"
    assert "a%26b" not in (tmp_path / "log").read_text()


def test_the_token_reaches_no_file_or_pipe(spikefit, server):
    server.get("jobs")
    wait_for(lambda: "jobs" in server.log.read_text())
    server.process.terminate()
    assert server.token not in server.process.stdout.read() + server.log.read_text()
    assert str(spikefit.home / "token") in server.log.read_text()


@pytest.mark.usefixtures("local_home")
def test_the_python_client_finds_the_token_of_its_homes_server(server):
    assert sdk.Client(server.url).jobs() == []
    assert sdk.Client(f"http://localhost:{server.port}/").jobs() == []


@pytest.mark.usefixtures("local_home")
def test_the_python_client_sends_the_homes_token_to_nothing_else(spikefit, server, tmp_path):
    other_home = spikefit.serve(SPIKEFIT_HOME=tmp_path / "other")
    # The first is a program on another port that passes the home's own proof along.
    for behind in (server, other_home):
        with forwarder(behind) as (port, carried), pytest.raises(sdk.AccessDenied) as denied:
            sdk.Client(f"http://127.0.0.1:{port}").jobs()
        assert denied.value.code == "token_missing"
        assert b"challenge=" in carried
        assert server.token.encode() not in carried
