"""The same calls, made through each of spikefit's four interfaces."""

import http.client
import json
import subprocess
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlsplit

import spikefit
from runs import BINARY

PAGE = 1000  # The most jobs in one answer.


class Caller(Protocol):
    def __call__(self, name: str, *arguments: Any) -> Any:
        """`start` gives the job's id, and `wait` its state. Raises NotImplementedError for a call that it lacks."""


def pages(count: int) -> list[tuple[int, int]]:
    return [(min(PAGE, count - offset), offset) for offset in range(0, count, PAGE)]


def words_of(name: str, arguments: tuple[Any, ...]) -> list[Any]:
    return [name, *arguments]


def command_line(name: str, *arguments: Any) -> Any:
    def run(*words: object) -> Any:
        done = subprocess.run([BINARY, *map(str, words), "--json"], capture_output=True, check=False)
        answer = json.loads(done.stdout)
        if "state" not in answer:  # A cancelled job is not a success, and is what we asked for.
            done.check_returncode()
        return answer

    def flags(request: dict[str, Any]) -> list[str]:
        return [f"--{field.replace('_', '-')}={value}" for field, value in request.items()]

    match words_of(name, arguments):
        case "capacity", request:
            return run("capacity", *flags(request))
        case "start", request, text:
            return run("train", text, *flags(request), "--detach")["job_id"]
        case "wait", job_id:
            return run("jobs", "watch", job_id)["state"]
        case "cancel", job_id:
            return run("jobs", "cancel", job_id)
        case "resume", job_id:
            return run("resume", job_id, "--detach")
        case "evaluate", model, text:
            return run("eval", model, text)
        case "generate", model, prompt, tokens:
            return run("generate", model, "--prompt", prompt, "--max-tokens", tokens)
        case "jobs", count:
            return [run("jobs", "--limit", limit, "--offset", offset) for limit, offset in pages(count)]
    raise NotImplementedError(name)


def over_http(url: str, token: str) -> Caller:
    headers = {"Authorization": f"Bearer {token}"}

    def ask(route: str, body: Any = None) -> Any:
        connection = http.client.HTTPConnection(urlsplit(url).netloc, blocksize=1 << 20)
        data = json.dumps(body) if isinstance(body, dict) else body
        connection.request("GET" if body is None else "POST", f"/api/language-mode/{route}", data, headers)
        response = connection.getresponse()
        answer = json.loads(response.read())
        connection.close()
        if response.status >= 300:
            raise RuntimeError(answer)
        return answer

    def call(name: str, *arguments: Any) -> Any:
        match words_of(name, arguments):
            case "capacity", request:
                return ask("training-capacity", request)
            case "start", request, text:
                with Path(text).open("rb") as file:
                    dataset = ask("datasets?name=text.txt", file)["dataset_id"]
                return ask("train/start", request | {"dataset": dataset})["job_id"]
            case "job", job_id:
                return ask(f"jobs/{job_id}")
            case "cancel" | "resume", job_id:
                return ask(f"jobs/{job_id}/{name}", {})
            case "generate", model, prompt, tokens:
                return ask(f"models/{model}/generate", {"prompt": prompt, "max_tokens": tokens})
            case "jobs", count:
                return [ask(f"jobs?limit={limit}&offset={offset}") for limit, offset in pages(count)]
        raise NotImplementedError(name)

    return call


def in_python(client: spikefit.Client) -> Caller:
    def call(name: str, *arguments: Any) -> Any:
        match words_of(name, arguments):
            case "capacity" | "cancel" | "resume", argument:
                return getattr(client, name)(argument)
            case "start", request, text:
                return client.start(request | {"dataset": client.upload(text)["dataset_id"]})["job_id"]
            case "wait", job_id:
                return client.wait(job_id)["state"]
            case "generate", model, prompt, tokens:
                return client.generate(model, prompt, max_tokens=tokens)
            case "jobs", count if count > PAGE:
                return client.jobs()
        raise NotImplementedError(name)

    return call


def in_cpp(program: subprocess.Popen[str]) -> Caller:
    """`program` is bench_sdk."""

    def call(name: str, *arguments: Any) -> Any:
        if name == "jobs":
            raise NotImplementedError(name)
        assert program.stdin and program.stdout
        print(json.dumps([name, *arguments], default=str), file=program.stdin, flush=True)
        return json.loads(program.stdout.readline())

    return call
