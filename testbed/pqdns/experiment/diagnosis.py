"""What this machine lacks. Where it can, it finds out by trying."""

from collections.abc import Iterator
from contextlib import aclosing
from pathlib import Path

from pqdns import files, native, processes, software, system
from pqdns.backends.local.namespace import namespace
from pqdns.backends.local.placing import place
from pqdns.concurrency import run_interruptibly
from pqdns.errors import Failure, InputError, describe
from pqdns.experiment.stages import CHECKED, Attempt
from pqdns.plan.cell import Planner
from pqdns.runs.records import Check
from pqdns.scenario.load import from_document
from pqdns.software.drivers import Product, version_in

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
    missing = software.missing_packages()
    products = list(map(_installed, software.PRODUCTS))
    yield from products
    for package in dict.fromkeys(system.PACKAGES.values()):
        detail = ", ".join(name for name, source in system.PACKAGES.items() if source == package)
        yield Check(name=f"package {package}", passed=package not in missing, detail=detail)

    absent = [name for name in native.ALL if not native.path(name).exists()]
    signer = system.version_of(native.path(native.SIGNER))
    problem = f"{', '.join(absent)} not found" if absent else "the signer does not start"
    built = signer is not None and not absent
    detail = signer if signer and built else f"{problem}; {native.HOW_TO_BUILD}"
    yield Check(name="pqdns's own programs", passed=built, detail=detail)
    limit, least = processes.descriptor_limit(), processes.MIN_DESCRIPTORS
    detail = f"`ulimit -n` allows {limit:,}, and a cell needs {least:,}"
    yield Check(name="open files", passed=limit >= least, detail=detail)
    if missing or not built or limit < least or not all(check.passed for check in products):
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


def _installed(product: Product) -> Check:
    name = f"package {product.package}"
    if product.find():
        try:
            product.require_drivable()
        except Failure as error:
            return Check(name=name, passed=False, detail=str(error))
        line = product.version_line()
        tested = (version_in(line) or "").startswith(product.tested)
        warning = "" if tested else " (not the release that pqdns was tested with)"
        return Check(name=name, passed=True, detail=f"{line or product.program}{warning}")
    if product in software.DEFAULT_PRODUCTS:
        return Check(name=name, passed=False, detail=product.program)
    how = (
        "not yet built; that is done for" if product.recipe else "not installed, and needed only by"
    )
    detail = f"{how} a scenario that asks for {product.title}"
    return Check(name=name, passed=True, detail=detail)


async def _try_namespace(folder: Path) -> None:
    async with namespace("router", folder):
        pass


async def _try_cell(folder: Path) -> str | None:
    [cell] = from_document(_TRIAL_CELL, folder).cells
    async with aclosing(Attempt(Planner(folder).plan(cell), place, folder)) as attempt:
        await attempt.run(*CHECKED)
    return attempt.trial.reason
