"""Checks the CUDA back end on a real card, and writes one report."""

import argparse
import contextlib
import os
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

import parts
import speed
from harness import Spikefit
from host import Host, OutOfTime
from module import build
from rehearsal import Rehearsal
from report import Report

# Each part, with the seconds that are kept for it while earlier parts run.
FIRST = {build: 60, parts.kernels: 60, parts.train: 40, speed.benchmark: 200, speed.profile: 60}
REST = {
    parts.reference: 100,
    parts.scale: 30,
    parts.resume: 60,
    parts.refusal: 30,
    parts.memory: 80,
    parts.sanitizer: 100,
}
SECONDS = FIRST | {speed.large: 200} | REST
PARTS = {part.__name__: part for part in SECONDS}
SETS = {"first": FIRST, "rest": REST, "all": SECONDS}


def parse_arguments():
    parser = argparse.ArgumentParser(prog="gpu-check", description=__doc__)
    add = parser.add_argument
    names = ", ".join([*PARTS, *SETS])
    add("parts", nargs="*", metavar="PART", default=["first"], help=f"any of {names}; default: first")
    add("--deadline", type=float, default=570, metavar="SECONDS", help="for the whole command; default: %(default)s")
    add("--report", type=Path, default=Path("gpu-check.md"), metavar="FILE", help="default: %(default)s")
    add("--text", type=Path, metavar="FILE", help="what to train on; default: the source of Python's own library")
    add("--architectures", metavar="LIST", help="what to compile for, as CMake names them; default: this card")
    add("--rehearse", type=Path, metavar="BUILD", help="use this build folder's host harness, and no card")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.parts if name not in PARTS | SETS]:
        parser.error(f"there is no part {unknown[0]!r}; the parts are {names}")
    if not 0 < arguments.deadline < 10**6:
        parser.error("--deadline must be above 0 and below 1000000")
    if arguments.text and not arguments.text.is_file():
        parser.error(f"{arguments.text} is not a file")
    chosen = [part for name in arguments.parts for part in SETS.get(name) or [PARTS[name]]]
    arguments.parts = list(dict.fromkeys([build, *chosen]))
    return arguments


def choose_card(needed):
    """The selected card, which every program that follows then uses."""
    with tempfile.TemporaryDirectory() as folder, Spikefit(Path(folder) / "home") as spikefit:
        spikefit.env = os.environ | {"SPIKEFIT_HOME": str(spikefit.home), "DEVICE": "cuda"}
        found = spikefit.json("devices")
    card = next((card for card in found["devices"] if card["selected"]), None)
    if card:
        os.environ["CUDA_VISIBLE_DEVICES"] = card["gpu_uuid"]
    elif needed:
        sys.exit(f"gpu-check: no GPU. {found['reason']}")
    return card


def time_allowed(left, own, later):
    """All that later parts do not need; or, where time is short for all, a share in proportion."""
    return max(left - later, left * own / (own + later))


class Interrupted(BaseException):
    pass


def raiser(kind):
    def handle(*_):
        raise kind

    return handle


def run_part(part, host, seconds):
    """Gives the part's verdict. An interruption is passed on, once the report shows it."""
    verdict = "interrupted"
    host.section.begin()
    try:
        host.ends = time.monotonic() + seconds
        signal.setitimer(signal.ITIMER_REAL, seconds)
        try:
            part(host)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
        verdict = "FAILED" if host.failed else "MISSED A GOAL" if host.missed else "passed"
    except OutOfTime:
        verdict = "FAILED, then ran OUT OF TIME" if host.failed else "ran OUT OF TIME"
    except Exception:
        host.expect(False, traceback.format_exc())
        verdict = "FAILED"
    finally:
        host.section.end(verdict)
    return verdict


def run_parts(arguments, kind, card, report, ends):
    """The names of the parts that passed."""
    passed = []
    with contextlib.suppress(Interrupted):
        for number, part in enumerate(arguments.parts):
            later = sum(SECONDS[other] for other in arguments.parts[number + 1 :])
            left = ends - time.monotonic()
            # Nothing can run without the module, so its build may take all the time.
            seconds = left if part is build else time_allowed(left, SECONDS[part], later)
            if seconds <= 0 or (part is not build and not passed):
                break
            section = report.sections[part.__name__]
            with tempfile.TemporaryDirectory() as folder, kind(Path(folder), section, arguments, card) as host:
                if run_part(part, host, seconds) == "passed":
                    passed.append(part.__name__)
    return passed


def main():
    arguments = parse_arguments()
    ends = time.monotonic() + arguments.deadline
    kind = Rehearsal if arguments.rehearse else Host
    with kind.machine(arguments):
        card = choose_card(needed=arguments.parts != [build])
        report = Report(arguments.report, kind.heading(card), {part.__name__: part.__doc__ for part in arguments.parts})
        signal.signal(signal.SIGALRM, raiser(OutOfTime))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, raiser(Interrupted))
        passed = run_parts(arguments, kind, card, report, ends)
    print(f"\nThe report is {report.path}.")
    for name, section in report.sections.items():
        print(f"  {name}: {section.verdict}")
    if others := [name for name in report.sections if name not in passed]:
        sys.exit(f"gpu-check: these parts did not pass: {', '.join(others)}.")


if __name__ == "__main__":
    main()
