import subprocess
import sys

import pytest

from pqdns import files


def test_a_write_that_fails_names_its_file_and_leaves_no_draft(tmp_path):
    (folder := tmp_path / "taken").mkdir()
    with pytest.raises(IsADirectoryError) as caught:
        files.write(folder, b"text")
    assert caught.value.filename == str(folder)
    assert list(tmp_path.iterdir()) == [folder]


def test_a_private_file_stays_private_when_it_is_written_again(tmp_path):
    (file := tmp_path / "export").touch(0o600)
    files.write(file, b"text")
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (b"text", 0o600)


def test_the_drafts_of_a_killed_process_are_swept_and_those_of_a_live_one_are_not(tmp_path):
    holding = (
        "import sys, pathlib; from pqdns import files\n"
        "with files.drafts(pathlib.Path(sys.argv[1])) as own: print(own, flush=True); input()"
    )
    argv = [sys.executable, "-c", holding, tmp_path]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as other:
        theirs = other.stdout.readline().strip()
        with files.drafts(tmp_path) as ours:
            assert {str(folder) for folder in tmp_path.iterdir()} == {theirs, str(ours)}
        other.kill()
    with files.drafts(tmp_path) as ours:
        assert list(tmp_path.iterdir()) == [ours]
    assert not list(tmp_path.iterdir())
