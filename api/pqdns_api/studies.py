"""The studies that the service can queue: their options, and their results as files."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from pydantic import BaseModel, ValidationError

from pqdns.report.rows import Table
from pqdns.runs.records import Record, Status
from pqdns.runs.writer import save_record
from pqdns.scenario import keys
from pqdns.scenario.problems import Problems, from_validation
from pqdns.software import DEFAULT, SERVERS
from pqdns.studies import document
from pqdns_api import references

if TYPE_CHECKING:
    from pqdns_api.activity import Reporter

#: These options name a stored run.
RUN_KEYS = ("run", "against")
PAGE = "page.json"


@dataclass(frozen=True)
class Kind:
    """The module `pqdns.studies.NAME`, which has `Options`, `measure` and `view`."""

    name: str
    title: str
    #: It asks the default name server, on the service's own machine.
    needs_server: bool = False
    #: Its `measure` takes the folder of runs, and leaves its own there.
    keeps_runs: bool = False

    @property
    def module(self) -> Any:
        return import_module(f"pqdns.studies.{self.name}")

    @property
    def description(self) -> str:
        question: str = self.module.__doc__.partition("\n")[0].rpartition("`: ")[2]
        return question[:1].upper() + question[1:]

    @property
    def unavailable(self) -> str | None:
        server = SERVERS[DEFAULT].product
        lacking = self.needs_server and not server.find()
        return f"it needs {server.title}, from the package {server.package}" if lacking else None

    def options(self, written: keys.Document) -> BaseModel:
        """`written` has passed `admit`, or its paths are the service's own."""
        try:
            options: BaseModel = self.module.Options.model_validate(written)
        except ValidationError as error:
            raise Problems(from_validation(error)) from None
        return options

    def admit(self, written: keys.Document) -> keys.Document:
        """Its runs are still for the caller to find."""
        model = self.module.Options
        nested = keys.nested(keys.assignments(model, written, ()))
        named = references.find(model, nested)
        references.refuse_paths(found for found in named if found[1] not in RUN_KEYS)
        self.options(nested)
        return nested


KINDS = {
    kind.name: kind
    for kind in (
        Kind("algorithms", "Algorithms"),
        Kind("bench", "Signing and validation costs"),
        Kind("sizes", "Answer sizes", needs_server=True),
        Kind("capacity", "Resolver capacity"),
        Kind("report", "Operator's report", needs_server=True, keeps_runs=True),
    )
}


class TablePart(Record):
    kind: Literal["table"] = "table"
    title: str
    headers: list[str]
    #: For each column: text, as against numbers.
    left_aligned: list[bool]
    rows: list[list[str]]
    statuses: list[Status]
    notes: list[str]


class PlotPart(Record):
    kind: Literal["plot"] = "plot"
    caption: str
    #: Its SVG is at `plots/NUMBER`.
    number: int


class Page(Record):
    title: str
    paragraphs: list[str]
    #: In reading order.
    parts: list[TablePart | PlotPart]
    #: Those that it can be exported in.
    formats: list[document.Format]


def export_file(folder: Path, form: str) -> Path:
    return folder / f"export.{form}"


def plot_file(folder: Path, number: int) -> Path:
    return folder / f"plot-{number}.svg"


def conduct(kind: Kind, written: keys.Document, runs: Path, folder: Path, to: "Reporter") -> None:
    """Draws and exports everything now, so that reading it later takes no CPU from a run."""
    stored = {key: str(runs / written[key]) for key in RUN_KEYS if written.get(key)}
    options = kind.options(written | stored)
    result = kind.module.measure(options, to.signing, *[runs] * kind.keeps_runs)
    to.stage("Drawing")
    shown: document.Document = kind.module.view(result)
    parts: list[TablePart | PlotPart] = []
    for number, part in enumerate(shown.parts):
        if isinstance(part, Table):
            parts.append(TablePart(left_aligned=part.left_aligned(), **vars(part)))
        else:
            plot_file(folder, number).write_text(part.image().svg, encoding="utf-8")
            parts.append(PlotPart(caption=part.caption, number=number))
    formats = [form for form in get_args(document.Format) if form != "svg" or shown.plots]
    for form in formats:
        export_file(folder, form).write_text(document.export(result, shown, form), encoding="utf-8")
    page = Page(title=shown.title, paragraphs=shown.paragraphs, parts=parts, formats=formats)
    save_record(folder / PAGE, page)
