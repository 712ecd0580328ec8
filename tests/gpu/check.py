"""Checks the CUDA back end on a real card, and writes one report. scripts/gpu-check starts this."""

import argparse
import os
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

from host import Host
from parts import PARTS, build

PART_SECONDS = 595


def parse_arguments():
    parser = argparse.ArgumentParser(prog="gpu-check", description=__doc__.split(" scripts/")[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default, all")
    parser.add_argument("--report", type=Path, default=Path("gpu-check.md"), help="default: %(default)s")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.parts if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}; the parts are {', '.join(PARTS)}")
    return arguments


def time_out(*_):
    raise TimeoutError(f"The part took over {PART_SECONDS} s.")


def run_part(part):
    """Whether it passed, and its section of the report."""
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder, Host(Path(folder)) as host:
        signal.alarm(PART_SECONDS)
        try:
            part(host)
        except Exception:
            host.expect(False, traceback.format_exc())
        signal.alarm(0)
    verdict = "FAILED" if host.failed else "passed"
    heading = f"## {part.__name__}: {verdict} in {time.monotonic() - started:.0f} s"
    return not host.failed, "\n".join([heading, "", part.__doc__, "", "```", *host.lines, "```", ""])


def main():
    arguments = parse_arguments()
    signal.signal(signal.SIGALRM, time_out)
    sections = ["# spikefit gpu-check\n"]
    if arguments.parts != ["build"]:
        with tempfile.TemporaryDirectory() as folder, Host(Path(folder)) as host:
            found = host.json("devices")
        card = next((card for card in found["devices"] if card["selected"]), None)
        if card is None:
            sys.exit(f"gpu-check: no GPU. {found['reason']}")
        # Every program that follows uses this card.
        os.environ["CUDA_VISIBLE_DEVICES"] = card["gpu_uuid"]
        sections.append(f"{card['gpu_name']}, with {card['available_mb']} of {card['total_mb']} MiB free.\n")

    failed = []
    for name in dict.fromkeys([build.__name__, *(arguments.parts or PARTS)]):
        print(f"== {name}", flush=True)
        passed, section = run_part(PARTS[name])
        failed += [] if passed else [name]
        sections.append(section)
        arguments.report.write_text("\n".join(sections))
        if build.__name__ in failed:
            break
    print(f"The report is {arguments.report}.")
    if failed:
        sys.exit(f"gpu-check: these parts failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
