"""Takes the commands and scenarios out of the manual, and follows each page as a reader would.

`make test` runs the quick commands. Of the others, it checks that they parse and that their
scenarios load. `make test-manual` runs them all, and makes the long ones smaller first.
"""

import ast
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import ClassVar

import pytest
from typer.main import get_group

import captures
from harness import CHECKOUT, pqdns, zone_file
from kubernetes_tools import helm_program
from manual_pages import PAGES, blocks, spans
from pqdns import native
from pqdns.cli import application
from pqdns.errors import InputError
from pqdns.report.rows import label
from pqdns.scenario.load import load
from pqdns.software import RESOLVERS
from pqdns.traffic.importing import Options, import_file
from serving import ok, served

VERBS = get_group(application()).commands
QUICK = r"pqdns (check|algorithms|sign|verify|import)\b|pqdns-sidecar |ip |\. "

#: These are tests or benchmarks themselves, or what every test needs first.
SUITES = r"make (setup|test[\w-]*|bench[\w-]*|endurance|fuzz|soak)\b"

#: What needs a cluster, outside data or a long build, with the test that does the same.
ELSEWHERE = {
    r"pip install": "test_install.py::test_an_installed_copy_runs_the_demo",
    r"cargo build": "../../crates/sidecar/tests/program/carrying.rs::fn ",
    r"make reference": "scenario/test_reference.py::test_the_generated_files_match",
    r"pqdns sizes --zone root\.zone": "studies/test_sizes.py::test_the_root_zone_gives",
    r"ci/nightly|make images": "cluster/test_nightly.py::test_a_planted_slowdown_fails",
    r"helm install pqdns|pqdns run .*--backend kubernetes": (
        "cluster/test_experiment.py::test_a_matrix_gives_the_local_backends_results"
    ),
    r"helm \w+ demo|kubectl \w+ job/demo": "cluster/test_release.py::test_a_variant_measures",
    r"helm install study|kubectl wait experiment": (
        "cluster/test_experiment.py::test_the_scenario_chart_makes_an_experiment"
    ),
    r"pqdns fetch": "cluster/test_monitoring.py::test_its_counts_are_the_run_folders",
    r"kubectl get secret": "cluster/test_platform_service.py::test_an_upgrade_keeps_the_token",
}

#: What no test runs, with the words in which the manual admits it.
NEVER = {
    r"kind ": "kind, Docker",
    r"helm install chaos-mesh": "A release of Chaos Mesh",
    r"kubectl port-forward": "`kubectl port-forward`",
    r"kubectl apply --server-side": "an upgrade of the CRD",
}

#: Scenarios that need the reader's own program. Other tests have stand-ins for those.
OWN_PROGRAMS = r"plugin:|command:|kind: shotgun"

#: Each is applied to a run wherever its scenario takes it.
LESS = [
    "rounds=1",
    "workload.queries=3",
    "workload.generated.duration=1s",
    "workload.generated.domains=20",
]
#: In place of that and of keeping one cell, where what follows needs more.
OWN_SIZE = {
    "validation-load": ["zones.answers=minimal"],
    "ramp": ["algorithm=ecdsa-p256", "workload.ramp.limit=400", "workload.ramp.step=1s", *LESS],
}
FEW = "--algorithm ecdsa-p256,ml-dsa-44"
SMALLER_STUDIES = {
    "sizes": [FEW],
    "capacity": [FEW],
    "report": [FEW, "--lookups 0", "--transport native", "--resolver knot"],
    "throughput": ["--server knot", "--resolver knot", "--transport tcp-fresh", "--queries 200"],
    "bench": [FEW, "--rounds 1", "--time 20ms", "--queries 10"],
}

#: A namespace with no link, which has the addresses that the sidecar's page uses.
CLOSED = ["ip link set lo up", "ip addr add 192.0.2.53 dev lo", "ip addr add 192.0.2.1 dev lo"]


def commands(text):
    lines = text.replace("\\\n", " ").splitlines()
    return [re.sub(r"\s+(#.*|&)$", "", line) for line in lines if line.strip()]


def commands_of(page):
    return [line for kind, text in blocks(page) if kind == "sh" for line in commands(text)]


def among(patterns, command):
    return any(re.match(pattern, command) for pattern in patterns)


@cache
def make_targets():
    text = (CHECKOUT / "Makefile").read_text()
    for included in re.search(r"^include (.*)", text, re.M)[1].split():
        text += (CHECKOUT / included).read_text()
    return set(re.findall(r"^([\w-]+):", text, re.M))


def smaller_run(source, sets):
    """The `--set`s that leave one short cell."""
    if source in OWN_SIZE:
        return OWN_SIZE[source]
    cell = load(source, sets).cells[0]
    added = [f"{axis}={label(value)}" for axis, value in cell.labels.items()]
    for less in LESS:
        with suppress(InputError):
            load(source, [*sets, *added, less])
            added.append(less)
    return added


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """The reader's own files, by the names that the manual gives them."""
    folder = tmp_path_factory.mktemp("samples")
    hosts = ["@ NS ns", "ns A 192.0.2.1", "@ A 192.0.2.2", "www A 192.0.2.3", "mail A 192.0.2.4"]
    zone_file(folder, "example.com.", *hosts, name="example.com.zone")
    children = [f"site{n} NS ns.provider.net." for n in range(6)]
    children += [f"site{n} DS {n} 13 2 {'ab' * 32}" for n in range(3)]
    zone_file(folder, "example.", *hosts[:2], *children, name="example.zone")
    names = ["www.example.com.", "mail.example.com.", "www.site1.example.", "www.site4.example."]
    packets = [
        packet
        for name in names * 10
        for packet in captures.exchange(captures.query(name), f"{name} 300 A 192.0.2.9")
    ]
    times = range(0, 10_000 * len(packets), 10_000)
    (folder / "capture.pcap").write_bytes(captures.pcap(packets, micros=times))
    import_file(folder / "capture.pcap", folder / "users", Options())
    log = CHECKOUT / "testbed/tests/traffic/operator-files/bind-query.log"
    shutil.copy(log, folder / "query.log")
    (folder / "top-1m.csv").write_text("".join(f"{n},site{n}.com\n" for n in range(1, 100)))
    return folder


@pytest.fixture(scope="module")
def stored_run(tmp_path_factory):
    runs = tmp_path_factory.mktemp("stored")
    pqdns("run", "demo", "--runs", runs, *(f"--set={s}" for s in smaller_run("demo", [])))
    [folder] = (path for path in runs.iterdir() if not path.name.startswith("."))
    return folder


class Reader:
    """Follows one page in the working directory. Unless `thorough`, it runs only what is quick."""

    made: ClassVar[set[str]] = set()

    def __init__(self, thorough, stack):
        self.thorough, self.stack = thorough, stack
        self.routing, self.service = [], None
        #: One that fails does not hide those after it.
        self.failed = []
        programs = [Path(sys.executable).parent, native.path("pqdns-sidecar").parent]
        path = os.pathsep.join([*map(str, programs), os.environ["PATH"], "/usr/sbin"])
        self.env = os.environ | {"PATH": path, "PQDNS_RUNS": str(Path("runs").absolute())}

    def block(self, kind, text):
        named = re.match(r"# (\S+\.\w+)\n", text)
        if named:
            Path(named[1]).write_text(text)
        if kind == "sh":
            for command in commands(text):
                self.command(command)
        elif kind == "yaml" and not named:
            Path("unnamed.yaml").write_text(text)
            load("unnamed.yaml")
            if not re.search(OWN_PROGRAMS, text):
                self.command("pqdns run unnamed.yaml")
        elif kind == "python":
            ast.parse(text)
            self.command(f"python -c {shlex.quote(text)}")

    def command(self, command):
        command = command.replace("$PWD", str(Path.cwd())).replace("~/", "home/")
        program, *arguments = shlex.split(command)
        if program == "make":
            assert arguments[0] in make_targets(), command
        small = self.checked(command, *arguments) if program == "pqdns" else command
        if among([SUITES, *ELSEWHERE, *NEVER], command):
            return
        if not (self.thorough or re.match(QUICK, command)):
            assert program in ("pqdns", "make", "curl", "python"), f"no test runs: {command}"
        elif program == "ip":
            self.routing.append(command)
            self.shell(shlex.join(self.closed("true")))
        elif program == "pqdns-sidecar" and "--help" not in arguments:
            self.sidecar(command)
        elif command.startswith("pqdns serve"):
            self.serve(arguments[1:])
        elif program == "curl":
            self.curl(command)
        elif program == "make":
            # It reads nothing of the reader's, so once is enough for all pages.
            if command not in self.made:
                self.made.add(command)
                self.shell(f"make -C {CHECKOUT} --assume-old=setup {shlex.join(arguments)}")
        else:
            if "--source" in arguments:
                self.fetch_source(arguments[1], Path(arguments[arguments.index("--source") + 1]))
            self.shell(small)

    def checked(self, command, verb, *arguments):
        """Parses it, and returns a smaller command that does the same."""
        given = VERBS[verb].make_context(verb, list(arguments)).params
        if verb in ("run", "check", "up"):
            source, sets = given["source"], list(given["sets"] or ())
            load(source, sets)
            if verb == "run":
                return shlex.join(
                    ["pqdns", verb, *arguments, *(f"--set={s}" for s in smaller_run(source, sets))]
                )
        less = () if "--from" in arguments else SMALLER_STUDIES.get(verb, ())
        more = [option for option in less if option.split()[0] not in arguments]
        VERBS[verb].make_context(verb, [*arguments, *" ".join(more).split()])
        return " ".join([command, *more])

    def shell(self, command):
        argv = ["bash", "-e", "-o", "pipefail", "-c", command]
        done = subprocess.run(argv, env=self.env, capture_output=True, text=True, timeout=1200)
        if done.returncode:
            self.failed.append(f"{command}\n{done.stderr}{done.stdout}")

    def closed(self, command):
        return ["unshare", "-Urn", "sh", "-ec", "\n".join([*CLOSED, *self.routing, command])]

    def sidecar(self, command):
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(self.closed(f"exec {command}"), env=self.env, **output) as process:
            said = process.stdout.readline()
            process.terminate()
        assert (said, process.returncode) == ("ready\n", 0), command

    def serve(self, options):
        """On free ports, since the usual ones may be someone else's."""
        self.service = self.stack.enter_context(served("runs", *options, "--prometheus-port=0"))
        ok(self.service.get("/healthz"))

    def curl(self, command):
        assert "localhost:8000/" in command
        command = command.replace("localhost:8000", f"localhost:{self.service.base_url.port}")
        if "/ID" in command:
            [newest, *_] = ok(self.service.get("/api/runs"))
            command = command.replace("/ID", f"/{newest['id']}")
        self.shell(f"{command} --silent --show-error --fail-with-body --noproxy '*'")

    def fetch_source(self, resolver, tree):
        """Debian's stands in for the reader's patched one."""
        folder = Path("fetched").absolute()
        RESOLVERS[resolver].product.recipe._fetch(
            folder, lambda *argv, cwd: subprocess.run(argv, cwd=cwd, check=True)
        )
        tree.parent.mkdir(parents=True)
        (folder / "source").rename(tree)


@pytest.mark.parametrize(
    "thorough",
    [pytest.param(False, id="quick"), pytest.param(True, id="all", marks=pytest.mark.manual)],
)
@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.stem)
def test_a_reader_can_follow_the_page(page, thorough, samples, tmp_path, monkeypatch, request):
    monkeypatch.chdir(shutil.copytree(samples, tmp_path / "reader"))
    for name in (".venv", "scenarios"):
        Path(name).symlink_to(CHECKOUT / name)
    if thorough and "colleague.tar.gz" in page.read_text():
        run = request.getfixturevalue("stored_run")
        shutil.copytree(run, Path("runs", run.name))
        with tarfile.open("colleague.tar.gz", "w:gz") as archive:
            archive.add(run, run.name)
    with ExitStack() as stack:
        reader = Reader(thorough, stack)
        for kind, text in blocks(page):
            assert kind in ("sh", "yaml", "python", "csv", "promql", "text"), text
            assert kind == "sh" or not re.search(r"^(pqdns|make) ", text, re.M), text
            reader.block(kind, text)
    assert not reader.failed, "\n".join(reader.failed)


@pytest.mark.parametrize(
    ("command", "error"),
    [
        ("pqdns run demo --round 1", "No such option"),
        ("pqdns run demo --set network.dealy=1ms", "unknown key"),
        ("pqdns export latest --plot pie", "pie"),
        ("make tests", "make tests"),
        ("rsync a b", "no test runs"),
    ],
)
def test_a_wrong_command_is_noticed(command, error):
    with pytest.raises(Exception, match=error):
        Reader(thorough=False, stack=None).command(command)


def test_what_is_not_run_here_has_its_test_or_is_admitted():
    every = [command for page in PAGES for command in commands_of(page)]
    assert [p for p in ELSEWHERE | NEVER if not any(re.match(p, c) for c in every)] == []
    for test in ELSEWHERE.values():
        file, name = test.split("::")
        assert name in (CHECKOUT / "testbed/tests" / file).read_text(), test
    admitted = " ".join((CHECKOUT / "docs/limitations.md").read_text().split())
    assert [words for words in NEVER.values() if words not in admitted] == []


def test_our_charts_take_the_manuals_values():
    installs = [c for page in PAGES for c in commands_of(page) if re.match(r"helm .* charts/", c)]
    assert installs
    for command in installs:
        argv = [helm_program(), "template", "--api-versions=pqdns.dev/v1alpha1"]
        argv += shlex.split(command)[2:]
        done = subprocess.run(argv, cwd=CHECKOUT, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_commands_within_sentences_exist(page):
    for span in spans(page):
        if target := re.match(r"make ([\w-]+)", span):
            assert target[1] in make_targets(), span
        elif verb := re.match(r"pqdns ([a-z]+)", span):
            known = {name for option in VERBS[verb[1]].params for name in option.opts}
            assert set(re.findall(r"--[\w-]+", span)) <= known | {"--help"}, span
