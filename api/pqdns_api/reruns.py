"""A stored run's scenario, made fit to run here: its zones and traffic come from its own folder."""

import tempfile
from pathlib import Path

from pqdns.errors import BadInput
from pqdns.remote.uploads import with_references
from pqdns.runs import layout
from pqdns.runs.reader import Run
from pqdns.scenario import keys
from pqdns.scenario.inputs import BUILTIN, STORE
from pqdns.scenario.problems import KeyPath
from pqdns.traffic.folder import Traffic
from pqdns_api.service import Service


def scenario_of(run: Run, service: Service) -> keys.Document:
    """Whatever a path meant where the run was made, it is never opened here."""
    stored = {upload.reference for upload in service.uploads.all()}
    restored: dict[str, str] = {}
    for cell in run.manifest.cells:
        kept: dict[KeyPath, str | None] = {
            ("zones", level, "file"): zone.input for level, zone in cell.zones.items()
        }
        kept |= {("workload", "traffic"): cell.traffic.input} if cell.traffic else {}
        for key, copy in kept.items():
            named = keys.value_at(cell.resolved, key)
            if not (copy and isinstance(named, str)) or named.startswith(BUILTIN):
                continue
            if named not in stored and named not in restored:
                name = Path(named.removeprefix(STORE)).name[:200] or "input"
                restored[named] = _restore(_input(run, copy), name, service)
    scenario: keys.Document = with_references(run.manifest.scenario, restored)
    return scenario


def _input(run: Run, name: str) -> Path:
    folder = (run.folder / layout.INPUTS).resolve()
    found = (entry for entry in folder.glob("*") if f"{layout.INPUTS}/{entry.name}" == name)
    if (file := next(found, None)) is None or file.is_symlink():
        raise BadInput(f"this run cannot be repeated: it has lost its input {name[:100]}")
    return file


def _restore(copy: Path, name: str, service: Service) -> str:
    with tempfile.TemporaryDirectory(dir=service.scratch) as scratch:
        if copy.is_dir():
            return service.uploads.add_imported(Traffic.open(copy), name, Path(scratch)).reference
        return service.uploads.add_zone(copy, name, None, Path(scratch)).reference
