"""Which files of a folder or archive are read. Each file's text is its own path."""

import gzip
import io
import json
import zipfile

import pytest

# The files to train on, to validate on, and to leave out.
LAYOUTS = {
    "shards": (
        "data/train-00000-of-00002-ab12.jsonl data/train-00001-of-00002-cd34.jsonl",
        "data/validation-00000-of-00001.jsonl",
        "data/test-00000-of-00001.jsonl README.md LICENSE load.py dataset_infos.json figures/plot.png",
    ),
    "named shards": ("train_sft-00000-of-00001.jsonl", "", "test_sft-00000-of-00001.jsonl"),
    "c4": ("en/c4-train.00000-of-01024.json.gz", "en/c4-validation.00000-of-00008.json.gz", ""),
    "wikitext": ("wiki.train.tokens", "wiki.valid.tokens", "wiki.test.tokens"),
    "two with one name": ("TinyStories-train.txt", "TinyStories-valid.txt", "README_ja.md"),
    "versions": ("train-v2.0.json", "dev-v2.0.json", ""),
    "plain names": ("train.txt", "dev.txt", "test.txt vocab.txt"),
    "no validation": ("train.csv", "", "test.csv sample_submission.csv"),
    "unlike names": ("training_data.jsonl", "my_val.jsonl", ""),
    "folders": ("imdb/train/pos/1.txt imdb/train/test.txt", "", "imdb/test/pos/1.txt imdb/imdb.vocab"),
    "named folders": ("news-train/a.txt", "", "news-test/a.txt"),
    "folders and files": ("train/00.jsonl.gz", "val.jsonl.gz", "test.jsonl.gz SHA256SUMS.txt"),
    "languages": ("de/train.jsonl en/train.jsonl", "de/dev.jsonl en/dev.jsonl", ""),
    "inside a folder named test": ("test/train.jsonl", "test/valid.jsonl", "test/test.jsonl"),
    "an unnamed training split": ("data.jsonl", "", "test.jsonl"),
    "splits beside other text": ("notes/a.txt set/train.jsonl", "", "set/test.jsonl"),
    "stories": ("a-test-of-courage.txt contest.txt night-train.txt notice.txt the_last_train.txt", "", ""),
    "stories with one name": ("harbour.txt the-test.txt the-train.txt", "", ""),
    "stories with plain names": ("harbour.txt test.txt train.txt", "", ""),
    "stories as records": ("harbour.json night-train.json the-test.json", "", ""),
    "only stories with the words": ("driving-test.txt night-train.txt", "", ""),
    "one split": ("test/a.txt test/b.txt", "", ""),
    "backups": ("a.txt license-to-kill.txt", "", "a.txt~ a.txt.bak #a.txt# ~$a.docx LICENSE-MIT metadata.csv"),
}


def content(path):
    text = json.dumps({"text": path}) if ".json" in path else f"text\n{path}\n" if ".csv" in path else path
    return gzip.compress(text.encode()) if path.endswith(".gz") else text.encode()


def as_zip(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for path, data in files.items():
            archive.writestr(f"top/{path}", data)
    return out.getvalue()


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_folder_and_its_archive_give_their_splits(tool, name):
    training, validation, left_out = (paths.split() for paths in LAYOUTS[name])
    files = {path: content(path) for path in training + validation + left_out}
    for path, data in files.items():
        tool.write(f"folder/{path}", data)
    for given in (tool.folder / "folder", tool.write("a.zip", as_zip(files))):
        read = tool("reading", given, use="train")
        assert tool.text(dataset=read["id"]).split() == training
        assert (tool.text(dataset=read["validation_id"]).split() if read["validation_id"] else []) == validation
        assert (f"(files: {len(left_out)})." if left_out else "Left out: nothing.") in read["summary"]


def test_held_out_text_is_the_validation_split_or_else_the_test_split(tool):
    for name in ("train", "test"):
        tool.write(f"folder/{name}.txt", name)
    assert tool.text(tool.folder / "folder", use="validate") == "test"
    tool.write("folder/valid.txt", "valid")
    assert tool.text(tool.folder / "folder", use="validate") == "valid"


def test_a_saved_dictionary_of_splits(tool, cases):
    tool.write("saved/dataset_dict.json", '{"splits": ["train", "validation", "test"]}')
    for split in ("train", "validation", "test"):
        for path in (cases / "saved").iterdir():
            tool.write(f"saved/{split}/{path.name}", path.read_bytes())
    tool.write("saved/train/cache-0123456789abcdef.arrow", (cases / "saved/data-00000-of-00001.arrow").read_bytes())
    read = tool("reading", tool.folder / "saved", use="train")
    assert "(files: 1; field: text; documents: 3;" in read["summary"] and read["validation_id"]


def test_a_file_that_is_named_is_read_whatever_it_is_called(tool):
    readme = tool.write("folder/README.md", "card")
    assert tool.text(readme, tool.write("test.txt", "test")) == "card\n\ntest"
    assert "holds only cards" in tool.refusal("dataset", readme.parent)


def test_large_splits_that_are_not_read_again_give_the_same_answer(tool):
    for name, text in {"train.txt": "words\n" * (3 << 20), "valid.txt": "held", "README": "card"}.items():
        tool.write(f"folder/{name}", text)
    first = tool("reading", tool.folder / "folder", use="train")
    assert tool("reading", tool.folder / "folder", use="keep") == first
    assert (tool.home / "datasets" / first["validation_id"] / "added").exists()
    tool("delete_dataset", name=first["validation_id"])
    assert tool("reading", tool.folder / "folder", use="train") == first
    assert tool.text(dataset=first["validation_id"]) == "held"
