from pqdns.cli.options import JsonOption, ScenarioArgument, SetOption
from pqdns.cli.output import print_json, tell
from pqdns.text import counted


def check(source: ScenarioArgument, sets: SetOption = None, as_json: JsonOption = False) -> None:
    """Check a scenario and its zone files, and list its cells. Starts nothing."""
    from pqdns.scenario.load import load

    scenario = load(source, sets or ())

    from pqdns.plan.cell import Planner

    planner = Planner(scenario.folder)
    for cell in scenario.cells:
        planner.check(cell)
    for warning in planner.warnings():
        tell(f"warning: {warning}")
    study = scenario.study
    if as_json:
        cells = [
            {"id": c.id, "settings": c.labels, "resolved": c.settings.model_dump(mode="json")}
            for c in scenario.cells
        ]
        print_json({"name": study.name, "rounds": study.rounds, "cells": cells})
        return

    from pqdns.report import terminal
    from pqdns.report.rows import Table, label

    names = list(dict.fromkeys(axis for cell in scenario.cells for axis in cell.labels))
    title = (
        f"{study.name}: {counted(len(scenario.cells), 'cell')}, {counted(study.rounds, 'round')}"
    )
    table = Table(title, ["id", *names], len(names) + 1)
    for cell in scenario.cells:
        table.rows.append([cell.id, *(label(cell.labels.get(name)) for name in names)])
        table.statuses.append("ok")
    terminal.show(table)
