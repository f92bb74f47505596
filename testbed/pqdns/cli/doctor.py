import typer

from pqdns.cli.options import JsonOption
from pqdns.cli.output import print_json


def doctor(as_json: JsonOption = False) -> None:
    """Say what this machine lacks, and how to get it."""
    from pqdns import software, system
    from pqdns.experiment.diagnosis import diagnose

    findings = list(diagnose())
    healthy = all(finding.passed for finding in findings)
    missing = software.missing_packages()
    if as_json:
        checks = [finding.model_dump() for finding in findings]
        print_json({"ok": healthy, "missingPackages": missing, "checks": checks})
    else:
        for finding in findings:
            print(f"{'ok     ' if finding.passed else 'MISSING'}  {finding.name}: {finding.detail}")
        if missing:
            print(f"\nTo install what is missing:\n  {system.install_line(missing)}")
    raise typer.Exit(0 if healthy else 1)
