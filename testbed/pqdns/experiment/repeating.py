"""A stored run's scenario, made fit to run again on the zones and traffic in its own folder."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from pqdns.errors import InputError
from pqdns.files import digest
from pqdns.runs import environment, layout
from pqdns.runs.reader import Damaged, Run
from pqdns.runs.records import CellEntry, Manifest
from pqdns.scenario import keys
from pqdns.scenario.inputs import BUILTIN, with_references
from pqdns.scenario.load import from_document
from pqdns.scenario.matrix import Cell, Scenario
from pqdns.scenario.problems import KeyPath
from pqdns.scenario.settings import Settings
from pqdns.scenario.zones import LEVELS
from pqdns.software import PRODUCTS


def inputs_of(run: Run) -> dict[str, Path]:
    """Each input as the scenario named it, with its copy in the run."""
    found = {}
    for cell in run.manifest.cells:
        kept: dict[KeyPath, str | None] = {
            ("zones", level, "file"): zone.input for level, zone in cell.zones.items()
        }
        kept |= {("workload", "traffic"): cell.traffic.input} if cell.traffic else {}
        kept["network", "profile"] = cell.paths_input
        for key, copy in kept.items():
            named = keys.value_at(cell.resolved, key)
            if copy and isinstance(named, str) and not named.startswith(BUILTIN):
                found[named] = _input(run, copy)
    return found


def _input(run: Run, name: str) -> Path:
    folder = (run.folder / layout.INPUTS).resolve()
    found = (entry for entry in folder.glob("*") if f"{layout.INPUTS}/{entry.name}" == name)
    if (file := next(found, None)) is None or file.is_symlink():
        raise InputError(f"this run cannot be repeated: it has lost its input {name[:100]}")
    # A zone's copy is named for the start of its digest.
    if file.is_file() and not f"pqdns-{digest(file)}".startswith(file.stem):
        raise Damaged(file, "it has changed since it was written")
    return file


def scenario_of(run: Run, trust: bool, resume: bool) -> Scenario:
    """Whatever a path meant where the run was made, it is never opened here."""
    copies = {named: str(copy) for named, copy in inputs_of(run).items()}
    scenario = from_document(with_references(run.manifest.scenario, copies), run.folder)
    if len(scenario.cells) != len(run.manifest.cells):
        raise Damaged(run.folder / layout.MANIFEST, "its scenario does not give its cells")
    # A path that is an axis's value is in the cell's id, which seeds its losses.
    cells = [
        replace(cell, id=entry.id, labels=entry.settings)
        if resume and not cell.settings.own_programs()
        else replace(cell, id=entry.id, labels=entry.settings, settings=_as_then(cell, entry))
        for cell, entry in zip(scenario.cells, run.manifest.cells, strict=True)
    ]
    for cell in cells:
        settings = cell.settings
        if not trust and (
            settings.plugin or settings.workload.shotgun.program or settings.own_programs()
        ):
            raise InputError(
                "this run names a plug-in or a program, which would run with your rights; "
                "if you trust it, add --trust"
            )
        for name in settings.inputs().values():
            if not name.startswith(BUILTIN) and name not in copies.values():
                raise InputError(f"this run cannot be repeated: it has no copy of {name[:100]}")
    return replace(scenario, cells=cells)


def _changed(cell: Cell, entry: CellEntry) -> keys.Document:
    """By dotted key, the defaults of the release that made the run, where today's are others."""
    now = keys.flatten(cell.settings.model_dump(mode="json"))
    then = keys.flatten(entry.resolved)
    if "workload.zone" not in then and (now["workload.zone"] or cell.settings.unasked_parent()):
        then["workload.zone"] = "sld"
    paths = {*map(keys.dotted, cell.settings.inputs()), "plugin.library"}
    # What the user's own resolver validates is found out again.
    paths |= {"resolver.algorithms"} if cell.settings.resolver.own else set()
    return {k: v for k, v in then.items() if k not in paths and now.get(k) != v}


def _with(document: keys.Document, dotted: keys.Document) -> keys.Document:
    for key, value in dotted.items():
        document = keys.with_value(document, tuple(key.split(".")), value)
    return document


def _as_then(cell: Cell, entry: CellEntry) -> Settings:
    if not (changed := _changed(cell, entry)):
        return cell.settings
    given = cell.settings.model_dump(mode="json", exclude_unset=True)
    try:
        return Settings.model_validate(_with(given, changed))
    except ValidationError:
        raise InputError(
            f"this run cannot be repeated: its {next(iter(changed))[:100]} is not a setting here"
        ) from None


def with_old_defaults(
    run: Run, document: keys.Document, read: Callable[[keys.Document], Scenario]
) -> keys.Document:
    """The run's scenario with the defaults that have since changed written into it.

    It is for a queue or a cluster, which takes a document and not cells. Only `read` sees a value.
    """
    entries, cells = run.manifest.cells, read(document).cells
    if len(cells) != len(entries):
        raise Damaged(run.folder / layout.MANIFEST, "its scenario does not give its cells")
    pairs = zip(cells, entries, strict=True)
    document = _with(document, dict(i for pair in pairs for i in _changed(*pair).items()))
    # Cells may have had different values for one key. Only one is written, which may not matter.
    tried: dict[str, list[Cell]] = {}
    for n, (cell, entry) in enumerate(zip(read(document).cells, entries, strict=True)):
        if left := _changed(cell, entry):
            if repr(left) not in tried:
                tried[repr(left)] = read(_with(document, left)).cells
            exact = tried[repr(left)][n]
            if _changed(exact, entry) or exact.settings.effect() != cell.settings.effect():
                raise InputError(
                    f"no scenario of this release gives its cells the {next(iter(left))[:100]} "
                    "that they had; repeat it with: pqdns rerun"
                )
    return document


def with_original_names(described: Manifest, original: Manifest) -> Manifest:
    """So that the two runs compare as alike, and the new one does not say where the old one is."""
    described.scenario = original.scenario
    paths: list[KeyPath] = [("workload", "traffic"), ("network", "profile")]
    paths += [("zones", level, "file") for level in LEVELS]
    for cell, theirs in zip(described.cells, original.cells, strict=True):
        if cell.plugin_sha256 != theirs.plugin_sha256:
            raise InputError("the plug-in here is not the one that this run used")
        if (cell.traffic and cell.traffic.digest) != (theirs.traffic and theirs.traffic.digest):
            raise InputError("this run cannot be repeated: its traffic is not what it was")
        for path in paths:
            if (named := keys.value_at(theirs.resolved, path)) is not None:
                cell.resolved = keys.with_value(cell.resolved, path, named)
    return described


def require_resumable(run: Run) -> None:
    manifest = run.manifest
    if manifest.state not in ("cancelled", "failed"):
        raise InputError(f"this run is {manifest.state}, so there is nothing to resume")
    now = environment.describe(p for p in PRODUCTS if p.program in manifest.environment.software)
    here, there = (keys.flatten(e.model_dump()) for e in (now, manifest.environment))
    here["backend"], there["backend"] = "local", manifest.backend
    if differing := [key for key in here if here[key] != there.get(key)]:
        key = differing[0]
        raise InputError(
            f"its rounds would not be alike: its {key} was {there.get(key)}, "
            f"and is {here.get(key)} here; repeat it without --resume"
        )


def require_same_settings(described: Manifest, original: Manifest) -> None:
    """A later release may have other defaults, and the user's own program may have changed."""
    for program, version in described.environment.software.items():
        if version != original.environment.software.get(program):
            raise InputError(f"{program} has changed since this run; repeat it without --resume")
    for cell, theirs in zip(described.cells, original.cells, strict=True):
        now, then = keys.flatten(cell.resolved), keys.flatten(theirs.resolved)
        if differing := [key for key in now | then if now.get(key) != then.get(key)]:
            raise InputError(
                f"its rounds would not be alike: {differing[0]} has changed since it was made; "
                "repeat it without --resume"
            )
