import itertools

import pytest

from pqdns.traffic.importing import Options, import_files


@pytest.fixture
def imported(tmp_path):
    numbers = itertools.count()

    def run(*contents, **options):
        files = [tmp_path / f"input{number or ''}" for number in range(len(contents))]
        for file, content in zip(files, contents, strict=True):
            file.write_bytes(content.encode() if isinstance(content, str) else content)
        return import_files(files, tmp_path / f"traffic{next(numbers)}", Options(**options))

    return run
