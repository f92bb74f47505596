"""Writes the files that are generated from the code. --check compares."""

import json
import re
import sys
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from typing import Any

from grafana import dashboards
from pydantic import BaseModel
from pydantic.alias_generators import to_camel
from typer.main import get_group

from pqdns.algorithms import ALGORITHMS, NUMBERS
from pqdns.backends.sysctls import SYSCTLS
from pqdns.cli import application
from pqdns.report.rows import label
from pqdns.scenario import keys, units
from pqdns.scenario.inputs import shipped_scenarios
from pqdns.scenario.model import ScenarioFile
from pqdns.scenario.network import MIDDLEBOX_RULES, LinkOverride
from pqdns.scenario.schema import written_schema
from pqdns.scenario.streams import Streams
from pqdns.scenario.yaml_text import YamlText
from pqdns.scenario.zones import Zone
from pqdns.software import DEFAULT, RESOLVERS, SERVERS
from pqdns.telemetry import catalogue
from pqdns.transports import TRANSPORTS
from pqdns_operator import crd

DOCS = Path(__file__).parents[1] / "docs"
CHART = Path(__file__).parents[1] / "charts/scenario"
HEADER = """# Scenario keys

<!-- Generated from the scenario model by `make reference`. -->

[Scenarios](scenarios.md) explains the file, and [its JSON Schema](scenario.schema.json) gives an
editor completion. `LEVEL` is `root`, `tld` or `sld`, and `[]` marks the entries of a list.

| Key | Default | Meaning |
|---|---|---|
"""
COMMANDS = """# Commands

<!-- Generated from the command and the shipped scenarios by `make reference`. -->

`pqdns VERB --help` explains each option. A command exits 0 on success, 1 when a check or a run
fails, and 2 on bad input. With `--json` it prints one JSON document on stdout, which for an error
is `{"error": "..."}`. Progress goes to stderr.

"""


def choices(schema: dict[str, Any]) -> list[str]:
    inner = [*schema.get("anyOf", ()), *([schema["items"]] if "items" in schema else ())]
    return schema.get("enum") or next(filter(None, map(choices, inner)), [])


def rows(model: type[BaseModel], prefix: str) -> Iterator[str]:
    properties = model.model_json_schema()["properties"]
    for key, field in keys.fields(model).items():
        inner, meaning = keys.section(field), properties[key].get("description")
        if inner is LinkOverride:
            yield f"| `{prefix}{key}` | as above | `delay` to `mtu`, for this link alone. |"
            continue
        if f"{prefix}{key}" == "zones.LEVEL.custom":
            yield f"| `{prefix}{key}` |  | {meaning} It has the same keys. |"
            continue
        if inner is Zone:
            yield from rows(inner, f"{prefix}LEVEL.") if key == "root" else ()
            continue
        if inner is None or meaning:
            value = keys.default(model, key) if not field.is_required() else None
            default = "" if value in (None, "", [], {}) else f"`{label(value)}`"
            names = choices(properties[key])
            listed = (
                "" if not names or names[0] in ALGORITHMS else f" One of `{'`, `'.join(names)}`."
            )
            required = "required" if field.is_required() else default
            yield f"| `{prefix}{key}` | {required} | {meaning}{listed} |"
        if inner is not None:
            yield from rows(inner, f"{prefix}{key}{'[]' * keys.holds(field, list)}.")


def page() -> str:
    algorithms = [
        f"| `{a.name}`{' (modelled)' * a.modelled} | {a.number} | {a.public_key_bytes:,} "
        f"| {a.signature_bytes:,} |"
        for a in ALGORITHMS.values()
    ]
    table = ["| Name | DNSSEC number | Key, bytes | Signature, bytes |", "|---|--:|--:|--:|"]
    lines = [*rows(ScenarioFile, ""), "", "## Algorithms", "", *table, *algorithms]
    return HEADER + "\n".join(lines) + "\n"


def commands_page() -> str:
    def spelt(parameter: Any) -> str:
        default = parameter.default
        names = "|".join(m.value for m in type(default)) if isinstance(default, Enum) else ""
        return f"`{max(parameter.opts, key=len)} {names}".rstrip() + "`"

    lines = []
    for name, verb in get_group(application()).commands.items():
        arguments = [p.metavar or "" for p in verb.params if p.param_type_name == "argument"]
        options = [spelt(p) for p in verb.params if p.param_type_name == "option"]
        lines.append(f"- **`{' '.join([name, *arguments])}`**: {verb.help}")
        lines.append(f"  Options: {', '.join(options)}.")
    lines += ["", "## Shipped scenarios", ""]
    for name, file in shipped_scenarios().items():
        question, mark, _ = YamlText(name).read(file.read_text())["description"].partition("?")
        lines.append(f"- [`{name}`](../scenarios/{file.name}): {question}{mark}")
    return COMMANDS + "\n".join(lines) + "\n"


def sidecar_counters() -> list[str]:
    source = (DOCS.parent / "crates/transports/src/counters.rs").read_text()
    found = re.findall(r'^    (\w+):\s+"(.+)",$', source, re.M)
    return [f"- `{to_camel(name)}`: {meaning}" for name, meaning in found]


def metrics_page() -> str:
    lines = ["# Metrics", "", "<!-- Generated from the catalogue by `make reference`. -->", ""]
    lines.append("[Monitoring](monitoring.md) explains them.")
    common = (
        "Each also has the labels `run`, `cell`, `algorithm`, `transport`, `resolver` and "
        "`servers`. `network` is `as set`, or says what a model drew."
    )
    for title, about, families in [
        ("Cells under way", common, catalogue.LIVE),
        ("Finished cells", common, catalogue.FINISHED),
        ("The rest", "`night` is the time of the comparison, in UTC.", catalogue.OTHERS),
    ]:
        lines += ["", f"## {title}", "", about, "", "| Metric | Type | Labels | Meaning |"]
        lines.append("|---|---|---|---|")
        for name, kind, labels, meaning in families:
            lines.append(f"| `{name}` | {kind} | {', '.join(labels)} | {meaning} |")
    lines += ["", "## The sidecar's counters", "", *sidecar_counters()]
    return "\n".join(lines) + "\n"


def chart_schema() -> dict[str, Any]:
    """Takes what `--set` and people write too: one word for a list, a number for a name."""
    values = written_schema()
    del values["required"]  # The release's name stands in for `name`.
    sections = {"": values} | values["$defs"]
    patterns = units.patterns()
    for field in (f for section in sections.values() for f in section["properties"].values()):
        for form in field.get("anyOf", [field]):
            if (example := form.get("examples", [None])[0]) in patterns:
                # Only a TTL, or a zero, may be a bare number.
                form |= {"pattern": patterns[example]} | ({} if example == "1h" else {"maximum": 0})
    for section, key, also in [
        ("", "name", {"type": "number"}),
        ("Images", "tag", {"type": "integer"}),
        ("Images", "pullSecrets", {"type": "string"}),
        ("Middlebox", "drop", {"enum": ["none", *MIDDLEBOX_RULES]}),
        ("Resolver", "algorithms", {"enum": ["all", "none", *NUMBERS]}),
        *((link, "bandwidth", {"type": "null"}) for link in ("Network", "LinkOverride")),
    ]:
        properties = sections[section]["properties"]
        properties[key] = {"anyOf": [properties[key], also]}
    return values


def chart_facts() -> dict[str, Any]:
    """What the chart's templates must know of the model."""
    return {
        "defaults": ScenarioFile(name="defaults").model_dump(
            mode="json",
            include=dict.fromkeys(
                ["transport", "max_udp_size", "sidecar", "mtl", "algorithm", "kubernetes"], True
            )
            | {"zones": {"servers", "tld_servers"}},
        ),
        "transports": {
            t.name: {
                "resolver": t.resolver_sidecar,
                "servers": t.server_sidecar,
                "deployable": t.deployable,
                "divertsTcp": t.diverts_tcp,
                "minUdpSize": t.min_udp_size,
                "spokenBy": {
                    "resolver": [
                        n for n, own in RESOLVERS.items() if Streams().suit_resolver(t, own)
                    ],
                    "servers": [n for n, own in SERVERS.items() if t.stream in own.own_streams],
                },
            }
            for t in TRANSPORTS.values()
        },
        "withLadders": [name for name, row in ALGORITHMS.items() if row.ladders_by],
        "sysctls": {name: {"value": s.value, "safe": s.safe} for name, s in SYSCTLS.items()},
        "software": DEFAULT,
        "serverMaxUdpSize": SERVERS[DEFAULT].max_udp_size,
    }


def main() -> int:
    documents = {
        DOCS / "scenario.schema.json": written_schema(),
        CHART / "values.schema.json": chart_schema(),
        CHART / "files/model.json": chart_facts(),
        DOCS.parent / "dashboard/src/figures/transports.json": list(TRANSPORTS),
    }
    files = {file: json.dumps(data, indent=2) + "\n" for file, data in documents.items()}
    files[DOCS / "scenario-keys.md"] = page()
    files[DOCS.parent / "charts/platform/crds/experiment.yaml"] = crd.text()
    files[DOCS / "metrics.md"] = metrics_page()
    files[DOCS / "commands.md"] = commands_page()
    files |= dashboards.files()
    if "--check" in sys.argv:
        return any(file.read_text() != text for file, text in files.items())
    for file, text in files.items():
        file.write_text(text)
    return 0


if __name__ == "__main__":
    sys.exit(main())
