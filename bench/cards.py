"""Times capacity queries over HTTP with eight stand-in cards, in a home that has a speed to forecast from.

scripts/dev build release product stand_in_driver && PYTHONPATH=python scripts/dev python bench/cards.py
"""

import json
import os
from pathlib import Path

import spikefit
from query import TOO_LARGE, latencies, show, stand_in_client

NAME = "NVIDIA GeForce RTX 2070"
CARDS = "".join(f"GPU-aaaa1111-0000-4000-8000-00000000000{n} 8192 {5000 + n} {n} 0 {NAME}\n" for n in range(8))


def give_the_cards_a_speed(client: spikefit.Client) -> None:
    """A stand-in card cannot train, so a CPU job's speed is relabelled. Only the query's time is of interest."""
    client.train({"device": "cpu", "steps": 5})
    path = Path(os.environ["SPIKEFIT_HOME"], "speeds.json")
    stored = json.loads(path.read_text())
    on_cpu = stored["speeds"][0]
    on_card = on_cpu | {"device_kind": f"{NAME}; mixed; ranks=1", "request": on_cpu["request"] | {"device": "cuda"}}
    path.write_text(json.dumps(stored | {"speeds": [on_cpu] * 12 + [on_card] * 12}))
    report = client.capacity({})
    if len(report["other_gpus"]) != 7 or report["estimated_seconds"] is None:
        raise SystemExit(f"Not a report with seven other cards and a forecast: {report}")


def main() -> None:
    with stand_in_client(CARDS) as client:
        give_the_cards_a_speed(client)
        print("| Query, with eight cards and a forecast | Median, ms | 99th percentile, ms |\n|---|---|---|")
        show("Fits", latencies(client.url, {}, 1, 1000))
        show("Fits, with `gpu: any`", latencies(client.url, {"gpu": "any"}, 1, 1000))
        show("Does not fit, with remedies", latencies(client.url, TOO_LARGE, 1, 300))


if __name__ == "__main__":
    main()
