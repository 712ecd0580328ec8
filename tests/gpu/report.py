"""The GPU check's report and log. Both are on disk, and whole, after every line."""

import time
from collections import deque


class Section:
    """One part's share of the report."""

    def __init__(self, report, name, about):
        self.report, self.name, self.about = report, name, about
        self.verdict = "not run"
        self.lines = []
        self.output = deque(maxlen=100)  # The last lines of the program that is running.
        self.started = None

    def begin(self):
        self.started, self.verdict = time.monotonic(), "running"
        self.report.log(f"== {self.name}")

    def end(self, verdict):
        self.verdict = f"{verdict} in {time.monotonic() - self.started:.0f} s"
        self.report.log(f"== {self.name}: {self.verdict}")

    def add(self, line):
        self.lines.append(line)
        self.report.log(line)

    def add_output(self, line):
        self.output.append(f"    {line}")
        self.report.log(f"    {line}")

    def drop_output(self, keep_last):
        """The report keeps only the end of a program's output. The log has it all."""
        self.lines += list(self.output)[-keep_last:]
        self.output.clear()

    def __str__(self):
        lines = [*self.lines, *self.output]
        body = ["```", *lines, "```", ""] if lines else []
        return "\n".join([f"## {self.name}: {self.verdict}", "", self.about, "", *body])


class Report:
    def __init__(self, path, heading, parts):
        """`parts` maps each name to what it checks."""
        self.path, self.heading = path.resolve(), heading
        self.sections = {name: Section(self, name, about) for name, about in parts.items()}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.beside(".log").write_text("")
        self.log(heading)

    def beside(self, ending):
        return self.path.with_name(self.path.stem + ending)

    def log(self, line):
        with self.beside(".log").open("a") as log:
            print(line, file=log)
        draft = self.beside(".draft")
        draft.write_text("\n".join(["# spikefit gpu-check", "", self.heading, "", *map(str, self.sections.values())]))
        draft.replace(self.path)
        print(line, flush=True)
