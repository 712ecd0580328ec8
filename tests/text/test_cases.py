"""Small files in forms that people really bring. Each row of cases/expected.json is one `spikefit datasets add`.

Its text must have so many `documents`, each string in `has`, and none in `lacks`. Or else it is refused, with a
message that has each string in `refusal_names`, and none in `refusal_lacks`.
"""

import json
from pathlib import Path

import pytest

CASES = Path(__file__).parent / "cases"
ROWS = json.loads((CASES / "expected.json").read_text())


@pytest.mark.parametrize("row", ROWS, ids=[" ".join([row["input"], *row.get("flags", [])]) for row in ROWS])
def test_case(spikefit, row):
    words = ["datasets", "add", CASES / row["input"], *row.get("flags", [])]
    if "refusal_names" in row:
        text = spikefit.json(*words, code=2)["detail"]["message"]
    else:
        dataset = spikefit.json(*words)
        assert dataset["documents"] == row.get("documents", dataset["documents"])
        text = (spikefit.home / "datasets" / dataset["dataset_id"] / "text").read_text(errors="replace")
    assert [part for part in row.get("has", []) + row.get("refusal_names", []) if part not in text] == []
    assert [part for part in row.get("lacks", []) + row.get("refusal_lacks", []) if part in text] == []
