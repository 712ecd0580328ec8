"""The commands that the manual shows work, and its links lead somewhere."""

import gzip
import json
import os
import re
import subprocess

import pytest
from harness import BINARY, H100, ROOT, RTX_2070, TIMEOUT, TINY, flags, wait_for

PAGES = {str(path.relative_to(ROOT)): path for path in [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]}
# These never end, need a GPU or another host, or are what runs this test; other tests and stages cover them.
ELSEWHERE = re.compile(r"(spikefit|run) serve|scripts/(?!run)|ssh |schemathesis")
TEXT = "".join(f"Line {number} of a text that is long enough to train on.\n" for number in range(200))
# A run is made tiny, the queue is left to empty, and `capacity` may answer that a request does not fit.
PRELUDE = f"""set -euo pipefail
curl() {{ command curl --silent --show-error --fail-with-body "$@"; }}
spikefit() {{
  case "$1 ${{2-}}" in
    train*) '{BINARY}' train --config tiny.json "${{@:2}}" ;;
    "queue add" | "sweep add")
      '{BINARY}' "$@" --config tiny.json
      while [[ $('{BINARY}' queue --json) == *entry_id* ]]; do sleep 0.05; done ;;
    capacity*) '{BINARY}' "$@" || [ $? = 3 ] ;;
    *) '{BINARY}' "$@" ;;
  esac
}}
"""


def commands(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", PAGES[page].read_text(), re.MULTILINE | re.DOTALL)
    lines = [line for block in blocks for line in block.splitlines() if not line.startswith("#")]
    return "\n".join(line for line in lines if not ELSEWHERE.search(line))


def write_files(folder):
    (folder / "notes").mkdir()
    for name in ("novel.txt", "other-novel.txt", "train.txt", "valid.txt", "test.txt", "notes/a.txt"):
        (folder / name).write_text(TEXT)
    japanese = ("日本語の文章。\n" * 200).encode("shift_jis")
    (folder / "sjis.txt").write_bytes(japanese)
    (folder / "wiki.txt.gz").write_bytes(gzip.compress(japanese))
    (folder / "reviews.csv").write_text("id;body\n" + "".join(f"1;{line}\n" for line in TEXT.splitlines()))
    records = "".join(json.dumps({"text": line}) + "\n" for line in TEXT.splitlines())
    subprocess.run(["zstd", "-qo", folder / "extra.jsonl.zst"], input=records.encode(), check=True)
    (folder / "tiny.json").write_text(json.dumps(TINY))


def cancelled_job(spikefit):
    """One with a checkpoint and some steps left. A quick machine may finish the first that is tried."""
    for steps in (2000, 20000, 200000):
        job_id = spikefit.json("train", "--detach", *flags(TINY | {"steps": steps}))["job_id"]
        wait_for(lambda job_id=job_id: spikefit.json("jobs", "show", job_id)["step"] > 0)
        spikefit.run("jobs", "cancel", job_id)
        spikefit.wait_for_workers()
        if spikefit.json("jobs", "show", job_id)["state"] == "cancelled":
            return job_id
    pytest.fail("no job could be cancelled")


@pytest.mark.parametrize("page", [page for page in sorted(PAGES) if commands(page)])
def test_commands(spikefit, tmp_path, request, page):
    write_files(tmp_path)
    script = re.sub(r'(--steps |"steps": )\d+', r"\g<1>3", commands(page).replace("scripts/run", "spikefit"))
    on_cards = "--gpu " in script
    if on_cards:
        request.getfixturevalue("driver").set([RTX_2070, H100])
    if "JOB_ID" in script:
        script = script.replace("JOB_ID", cancelled_job(spikefit))
        script = re.sub(r'"(\S*/checkpoints/)step-\d+"', r'"$(ls -d "\1"step-* | tail -n 1)"', script)
    if "DATASET_ID" in script:
        script = script.replace("DATASET_ID", spikefit.json("datasets", "add", tmp_path / "novel.txt")["dataset_id"])
    hub = {name: value for name, value in os.environ.items() if name.startswith("HF_")} | {"HF_HUB_OFFLINE": "0"}
    hub["HF_HOME"] = spikefit.env["HF_HOME"]
    if "curl" in script:
        script = script.replace("http://127.0.0.1:8750", spikefit.serve().url)
    options = {"cwd": tmp_path, "env": spikefit.env | hub, "capture_output": True, "timeout": TIMEOUT}
    done = subprocess.run(["bash", "-c", PRELUDE + script], text=True, errors="replace", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout
    # A queued job fails without failing its command. On the stand-in's cards, no job can train.
    if not on_cards:
        assert spikefit.json("jobs", "--state", "failed")["jobs"] == []


def prose(path):
    return re.sub(r"^```.*?^```", "", path.read_text(), flags=re.MULTILINE | re.DOTALL)


def links(path):
    """The file and the anchor of each link that stays in the repository."""
    targets = re.findall(r"\]\((?!https?:)([^)# ]*)#?([^) ]*)\)", prose(path))
    return [((path.parent / file).resolve() if file else path, anchor) for file, anchor in targets]


def anchors(path):
    """Those that GitHub makes from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links(page):
    found = links(PAGES[page])
    assert [file for file, _ in found if not file.exists()] == []
    assert [f"{file.name}#{anchor}" for file, anchor in found if anchor and anchor not in anchors(file)] == []


def test_a_readme_links_to_every_page():
    linked = {file for readme in ROOT.glob("README*.md") for file, _ in links(readme)}
    assert [page for page, path in PAGES.items() if page.startswith("docs/") and path.resolve() not in linked] == []


@pytest.mark.parametrize("page", [page for page in sorted(PAGES) if ".ja." in page or "/ja/" in page])
def test_a_translation_has_the_same_commands(page):
    def without_words(script):
        return re.sub(r' +#.*|--prompt ".*?"', "", script)

    original = page.replace(".ja.", ".").replace("/ja/", "/")
    assert without_words(commands(page)) == without_words(commands(original))
