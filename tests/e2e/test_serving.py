"""The server as a process: connections, its log, and how it stops."""

import contextlib
import http.client
import json
import re
import resource
import select
import signal
import socket
import subprocess

import pytest
from harness import API, BINARY, ENDLESS, TIMEOUT, Server, wait_for


def opened(server, sent):
    connection = socket.create_connection(("127.0.0.1", server.port), TIMEOUT)
    connection.sendall(sent.encode())
    return connection


def blocking_train(server):
    """A connection that is waiting in POST /train, and the id of its job."""
    connection = server.connect()
    connection.request("POST", f"{API}/train", json.dumps(ENDLESS))
    return connection, wait_for(lambda: server.get("jobs").json["jobs"])[0]["job_id"]


def test_slow_clients_past_the_limit_keep_nobody_out_and_displace_no_blocking_call(spikefit, tmp_path):
    def few_files():  # 64 connections.
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    command = [BINARY, "serve", "--port", "0"]
    with (tmp_path / "log").open("w") as log:
        options = {"stdout": subprocess.PIPE, "stderr": log, "text": True}
        spikefit.processes.append(subprocess.Popen(command, env=spikefit.env, preexec_fn=few_files, **options))
    server = Server(spikefit.processes[-1], tmp_path / "log", spikefit.env)
    waiting, job_id = blocking_train(server)

    stalls = ["", "GET /hea", f"POST {API}/train HTTP/1.1\r\n{server.authorization}Content-Length: 9\r\n\r\n{{"]
    with contextlib.ExitStack() as stack:
        slow = [stack.enter_context(opened(server, stalls[count % 3])) for count in range(300)]
        assert server.post("training-capacity", {}).status == 200
        assert slow[0].recv(1) == b""
        assert server.post(f"jobs/{job_id}/cancel").status == 200
        assert json.load(waiting.getresponse())["state"] == "cancelled"


def test_a_route_that_waits_has_a_limit_of_its_own(server):
    stalled = f"POST {API}/datasets?name=a.txt HTTP/1.1\r\n{server.authorization}Content-Length: 99\r\n\r\n"
    with contextlib.ExitStack() as stack:
        links = [stack.enter_context(opened(server, stalled)) for _ in range(257)]
        (refused,) = select.select(links, [], [], TIMEOUT)[0]
        assert refused.recv(99).startswith(b"HTTP/1.1 429")
        assert server.post("train/start", ENDLESS).status == 202
    wait_for(lambda: server.post("datasets?name=a.txt", b"text").status == 201)


def test_a_job_outlives_its_connection(server):
    waiting, job_id = blocking_train(server)
    waiting.close()
    wait_for(lambda: f'"POST {API}/train" 503' in server.log.read_text())
    step = server.get(f"jobs/{job_id}").json["step"]
    assert server.job_when(job_id, lambda job: job["step"] > step)["state"] == "running"


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_answers_waiting_calls_and_leaves_jobs_running(spikefit, server, stop):
    waiting, job_id = blocking_train(server)
    with opened(server, ""), opened(server, "GET /hea"):
        server.process.send_signal(stop)
        answer = waiting.getresponse()
        assert (answer.status, answer.headers["Location"]) == (503, f"{API}/jobs/{job_id}")
        assert server.process.wait(TIMEOUT) == 0
    waiting.close()
    again = spikefit.serve(port=server.port)
    step = again.get(f"jobs/{job_id}").json["step"]
    assert again.job_when(job_id, lambda job: job["step"] > step)["state"] == "running"


def test_a_port_in_use_is_not_shared(spikefit, server):
    done = spikefit.run("serve", "--port", server.port)
    assert (done.returncode, done.stdout) == (1, "")
    assert "Address already in use" in done.stderr


def test_a_connection_serves_many_calls_whether_or_not_they_give_a_length(server):
    job_id = server.post("train/start", ENDLESS).json["job_id"]
    calls = ["GET /healthz", f"POST {API}/jobs/{job_id}/cancel", "GET /healthz", "GET /openapi.json"]
    with opened(server, "") as link:
        for call in calls:
            link.sendall(f"{call} HTTP/1.1\r\n{server.authorization}\r\n".encode())
            with http.client.HTTPResponse(link) as response:
                response.begin()
                assert (response.status, response.will_close) == (200, False), call
                response.read()


@pytest.mark.parametrize("call", ["GET /healthz", f"POST {API}/train", "POST /nothing", "OPTIONS /"])
def test_an_unread_body_is_never_taken_for_a_call(server, call):
    inner = "GET /healthz HTTP/1.1\r\n\r\n"
    with opened(server, f"{call} HTTP/1.1\r\nContent-Length: {len(inner)}\r\n\r\n") as link:
        with http.client.HTTPResponse(link) as response:
            response.begin()
            assert response.status in (400, 401)
            response.read()
        link.sendall(inner.encode())
        link.shutdown(socket.SHUT_WR)
        assert link.recv(99) == b""


def test_a_cut_off_upload_leaves_nothing(spikefit, server):
    head = f"POST {API}/datasets?name=a.txt HTTP/1.1\r\n{server.authorization}Content-Length: 9999\r\n\r\n"
    with opened(server, head + "a" * 999) as link:
        link.shutdown(socket.SHUT_WR)
        assert link.makefile("rb").read().startswith(b"HTTP/1.1 400")
    assert all(dataset["name"] != "a.txt" for dataset in server.get("datasets").json["datasets"])
    assert list(spikefit.home.rglob(".partial-*")) == []


def test_the_log_has_a_line_for_each_call_and_nothing_that_a_client_wrote(server):
    refused = [
        server.get("jobs/private%0A%1B[2J"),
        server.get("private"),
        server.get("jobs?limit=private"),
        server.get("jobs?private=1"),
        server.get("jobs", {"Authorization": "Bearer private"}),
        server.post("train/start", {"d_model": "private", "private": 1}),
        server.post("train/start", b"private"),
        server.post("datasets?name=private.jsonl", b'{"private": private}\n'),
        server.post("datasets?name=a.csv&text_field=none", b"private,b\n1,2\n"),
        server.call("PRIVATE", "jobs"),
    ]
    assert all(400 <= answer.status < 500 for answer in refused)
    dataset_id = server.post("datasets?name=private.txt", b"private").json["dataset_id"]
    server.get(f"datasets/{dataset_id}")
    log = wait_for(
        lambda: f'127.0.0.1 "GET {API}/datasets/{dataset_id}" 200' in (log := server.log.read_text()) and log
    )
    assert "private" not in log.lower()
    assert log.count(" 127.0.0.1 ") >= len(refused) + 2
    assert re.search(rf'"GET {API}/jobs" 422 \S+ ms invalid_request/invalid_value\n', log)


def test_a_log_that_nobody_reads_does_not_stop_the_server(spikefit, tmp_path):
    server = Server(spikefit.popen("serve", "--port", "0"), tmp_path / "none", spikefit.env)
    for _ in range(1200):  # Their lines overfill a pipe.
        assert server.get("jobs/x/metrics").status == 404
    server.process.terminate()
    assert server.process.wait(TIMEOUT) == 0
