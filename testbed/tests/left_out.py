"""Ends a test run with one line for each kind of test that it skipped or left out."""

from collections import Counter

import pytest


class LeftOut:
    def __init__(self, config):
        self.config = config
        described = dict(line.partition(": ")[::2] for line in config.getini("markers"))
        # Asking for one kind leaves out all the others, and that is no news.
        self.kinds = {m: why for m, why in described.items() if f"not {m}" in self._unwanted()}
        self.left_out, self.skipped = Counter(), Counter()

    def _unwanted(self):
        return self.config.option.markexpr.split(" and ")

    def pytest_deselected(self, items):
        for item in items:
            self.left_out.update(self.kinds.keys() & {mark.name for mark in item.iter_markers()})
        # Under xdist only the workers collect, and each finds the same.
        if hasattr(self.config, "workeroutput"):
            self.config.workeroutput["left_out"] = dict(self.left_out)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node):
        self.left_out |= Counter(getattr(node, "workeroutput", {}).get("left_out", {}))

    def pytest_runtest_logreport(self, report):
        if report.skipped and not hasattr(report, "wasxfail"):
            self.skipped[report.longrepr[2].removeprefix("Skipped: ")] += 1

    def pytest_unconfigure(self):
        if hasattr(self.config, "workeroutput"):
            return
        for reason, count in sorted(self.skipped.items()):
            print(f"Skipped {count}: {reason}")
        for kind, count in sorted(self.left_out.items()):
            print(f"Left out {count} ({kind}): {self.kinds[kind]}")
