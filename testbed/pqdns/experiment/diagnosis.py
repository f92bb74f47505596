"""What this machine lacks. Where it can, it finds out by trying."""

from collections.abc import Iterator
from contextlib import AsyncExitStack
from pathlib import Path

from pqdns import files, native, processes, system
from pqdns.backends.local.namespace import namespace
from pqdns.backends.local.topology import place
from pqdns.concurrency import run_interruptibly
from pqdns.errors import Failure, InputError, describe
from pqdns.experiment.trial import Attempt
from pqdns.plan.cell import Planner
from pqdns.runs.environment import version_of
from pqdns.runs.records import Check
from pqdns.scenario.load import from_document

#: The preloaded library and the server module are built against these releases.
_KNOT = {"knotd": ("version 3.2.",), "kresd": ("version 5.6.", "version 5.7.")}
_NAMESPACES_HINT = (
    "run as root, or let users make user namespaces (the sysctls user.max_user_namespaces and, on "
    "Ubuntu, kernel.apparmor_restrict_unprivileged_userns); a container needs --privileged"
)
_TRIAL_CELL = {
    "name": "doctor",
    "transport": "tcp-fresh",
    "zones": {"answers": "full"},
    "network": {"delay": "2ms"},
}


def diagnose() -> Iterator[Check]:
    missing = system.missing_packages()
    for package in dict.fromkeys(system.PACKAGES.values()):
        programs = [name for name, source in system.PACKAGES.items() if source == package]
        detail = ", ".join(programs)
        if programs[0] in _KNOT and package not in missing:
            detail = version_of(programs[0]) or detail
            if not any(version in detail for version in _KNOT[programs[0]]):
                detail += " (not the release that pqdns was tested with)"
        yield Check(name=f"package {package}", passed=package not in missing, detail=detail)

    absent = [name for name in native.ALL if not native.path(name).exists()]
    signer = version_of(native.path(native.SIGNER))
    problem = f"{', '.join(absent)} not found" if absent else "the signer does not start"
    built = signer is not None and not absent
    detail = signer if signer and built else f"{problem}; install pqdns again on this machine"
    yield Check(name="pqdns's own programs", passed=built, detail=detail)
    limit, least = processes.descriptor_limit(), processes.MIN_DESCRIPTORS
    detail = f"`ulimit -n` allows {limit:,}, and a cell needs {least:,}"
    yield Check(name="open files", passed=limit >= least, detail=detail)
    if missing or not built or limit < least:
        return

    with files.drafts() as folder:
        try:
            run_interruptibly(_try_namespace(folder / "namespace"))
        except (Failure, OSError) as error:
            yield Check(name="namespaces", passed=False, detail=f"{error}; {_NAMESPACES_HINT}")
            return
        yield Check(name="namespaces", passed=True, detail="this user can make them")
        try:
            trouble = run_interruptibly(_try_cell(folder / "cell"))
        except (InputError, Failure, OSError) as error:
            trouble = describe(error)
        detail = trouble or "ML-DSA-44 validates over an impaired link"
        yield Check(name="a trial cell", passed=trouble is None, detail=detail)


async def _try_namespace(folder: Path) -> None:
    async with namespace("router", folder):
        pass


async def _try_cell(folder: Path) -> str | None:
    [cell] = from_document(_TRIAL_CELL, folder).cells
    attempt = Attempt(Planner(folder).plan(cell), 1, 1)
    async with AsyncExitStack() as stack:
        await attempt.start(place, folder, stack)
        await attempt.check_timing()
    return attempt.trial.reason
