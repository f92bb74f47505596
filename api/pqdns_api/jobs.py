"""A queued run or study, as files that the service and its worker share."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from pqdns.runs.records import Record, State
from pqdns.runs.writer import save_record

RUN = "run"
ACTIVE: tuple[State, ...] = ("queued", "running")


class PlannedCell(Record):
    id: str
    settings: dict[str, Any]


class Job(Record):
    #: A run's job has the id that the run will have, and is forgotten once that has ended.
    id: str
    #: `run`, or a study's kind.
    kind: str
    name: str
    description: str = ""
    created: datetime
    state: State = "queued"
    reason: str | None = None
    finished: datetime | None = None
    #: It was asked to stop, and has not yet.
    cancelling: bool = False
    #: The scenario, or the study's options.
    request: dict[str, Any]
    #: By reference, what a study's uploads were called, since they may be deleted before it is.
    input_names: dict[str, str] = Field(default_factory=dict)
    rounds: int = 1
    cells: list[PlannedCell] = Field(default_factory=list)
    expected_seconds: float | None = None


class Activity(Record):
    """What the worker says that it is doing."""

    stage: str = "Starting"
    #: Of the stage while signing, and then of the whole run.
    share: float | None = None
    started: datetime | None = None
    #: By cell: the share of its current round's queries that are done.
    cells: dict[str, float] = Field(default_factory=dict)
    messages: list[str] = Field(default_factory=list)
    #: Why it gave up.
    error: str | None = None


@dataclass(frozen=True)
class JobFolder:
    path: Path

    @property
    def log(self) -> Path:
        return self.path / "worker.log"

    def job(self) -> Job:
        return Job.model_validate_json((self.path / "job.json").read_bytes())

    def save(self, job: Job) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        save_record(self.path / "job.json", job)

    def activity(self) -> Activity:
        try:
            return Activity.model_validate_json((self.path / "activity.json").read_bytes())
        except (OSError, ValidationError):
            return Activity()

    def report(self, activity: Activity) -> None:
        save_record(self.path / "activity.json", activity)
