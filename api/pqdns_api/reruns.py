"""Queues a stored run again, on the zones and traffic in its own folder."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from pqdns.experiment.repeating import inputs_of
from pqdns.runs.reader import Run
from pqdns.scenario import keys
from pqdns.scenario.inputs import with_references
from pqdns.traffic import packing
from pqdns.traffic.folder import Traffic
from pqdns_api import launch
from pqdns_api.jobs import Job
from pqdns_api.service import Service


def submit(run: Run, changes: keys.Document, service: Service) -> Job:
    """Inputs that are not among the uploads, or no longer, do not become uploads by this."""
    try:
        with service.uploads.borrowing() as borrow:
            return launch.submit(_scenario_of(run, service, borrow) | changes, service)
    finally:
        service.uploads.drop_borrowed(service.queue.needing)


def _scenario_of(run: Run, service: Service, borrow: Callable[[Path], str]) -> keys.Document:
    """Whatever a path meant where the run was made, it is never opened here."""
    stored = {upload.reference for upload in service.uploads.all()}
    borrowed: dict[str, str] = {}
    for named, copy in inputs_of(run).items():
        if named not in stored:
            with tempfile.TemporaryDirectory(dir=service.scratch) as scratch:
                borrowed[named] = borrow(_as_one_file(copy, Path(scratch)))
    scenario: keys.Document = with_references(run.manifest.scenario, borrowed)
    return scenario


def _as_one_file(copy: Path, scratch: Path) -> Path:
    if not copy.is_dir():
        return copy
    packing.pack(Traffic.open(copy), packed := scratch / "packed")
    return packed
