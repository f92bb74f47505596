import pytest

from made_up_runs import Figures, made_up
from pqdns.errors import Failure
from pqdns.runs import writer
from pqdns.runs.reader import open_run


def test_a_failed_run_keeps_its_reason_but_not_its_path(tmp_path):
    manifest = made_up(tmp_path, {"a": Figures()}, state="running").manifest
    manifest.state = "running"
    with pytest.raises(Failure), writer.recording(tmp_path, manifest) as store:
        assert open_run(store.folder).manifest.state == "running"
        raise Failure(f"{store.folder}/cells/a is gone")
    stored = open_run(store.folder).manifest
    assert (stored.state, stored.reason) == ("failed", "cells/a is gone")
    assert [file.name for file in store.folder.iterdir()] == ["manifest.json"]
