"""What charts/scenario renders, and that it reads a scenario as the command line does."""

import json
import random
import re
import subprocess
from itertools import product

import pytest
from ruamel.yaml import YAML

from harness import CHECKOUT, cells_of
from kubernetes_tools import helm_program, schema_errors
from pqdns.backends.sysctls import SYSCTLS
from pqdns.plan.topology import Topology
from pqdns.scenario import units
from pqdns.scenario.inputs import shipped_scenarios
from pqdns.scenario.kubernetes import Kubernetes
from pqdns.scenario.load import from_document, load
from pqdns.transports import TRANSPORTS
from serving import idle, ok

CHART = CHECKOUT / "charts/scenario"
OPERATOR = "--api-versions=pqdns.dev/v1alpha1"
CHAOS_MESH = "--api-versions=chaos-mesh.org/v1alpha1/NetworkChaos"


def template(*arguments, chart=CHART, release="demo", **values):
    argv = [helm_program(), "template", release, chart, *arguments, "--values=-"]
    text = json.dumps(values, ensure_ascii=False)
    return subprocess.run(argv, input=text, capture_output=True, text=True, timeout=120)


def render(*arguments, **values):
    done = template(*arguments, **values)
    assert done.returncode == 0, done.stderr
    return [manifest for manifest in YAML(typ="safe").load_all(done.stdout) if manifest]


def refusal(*arguments, **values):
    done = template(*arguments, **values)
    assert done.returncode == 1, values
    return done.stderr


def of_kind(manifests, *kinds):
    return [manifest for manifest in manifests if manifest["kind"] in kinds]


def pod_specs(manifests):
    pods = [m["spec"]["template"] for m in of_kind(manifests, "Deployment", "Job")]
    pods += of_kind(manifests, "Pod")
    return {pod["metadata"]["labels"]["app.kubernetes.io/component"]: pod["spec"] for pod in pods}


def scenario_in(manifests):
    [config] = of_kind(manifests, "ConfigMap")
    return from_document(json.loads(config["data"]["scenario.json"]), CHART)


def test_it_lints_and_its_defaults_are_the_models():
    subprocess.run([helm_program(), "lint", "--strict", "--quiet", CHART], check=True)
    defaults = YAML(typ="safe").load(CHART / "values.yaml")
    assert defaults == {"kubernetes": Kubernetes().model_dump(exclude_none=True)}


@pytest.mark.parametrize("file", shipped_scenarios().values(), ids=lambda file: file.stem)
def test_a_shipped_scenario_is_an_experiment_whose_cells_render(file):
    assert "helm install pqdns charts/platform" in refusal("--values", file)
    [experiment] = render(OPERATOR, "--values", file)
    cells = {cell.id: cell.settings for cell in load(str(file)).cells}
    assert {c.id: c.settings for c in from_document(experiment["spec"], CHART).cells} == cells
    assert "kubernetes" not in experiment["spec"]

    usual = [settings for settings in cells.values() if settings.resolver.software == "knot"]
    for settings in random.Random(1).sample(usual or list(cells.values()), 2):
        servers = settings.zones.servers
        if settings.workload.replays and (servers == "auto" or servers > 64):
            with pytest.raises(AssertionError, match="set it to a number such as 8"):
                render(CHAOS_MESH, **settings.model_dump(mode="json"))
            continue
        manifests = render(CHAOS_MESH, **settings.model_dump(mode="json"))
        assert [error for manifest in manifests for error in schema_errors(manifest)] == []
        assert scenario_in(manifests).cells[0].settings == settings


@pytest.mark.parametrize(
    ("asked", "cluster", "used"),
    [
        ("auto", [], "builtin"),
        ("auto", [CHAOS_MESH], "auto"),
        ("builtin", [CHAOS_MESH], "builtin"),
        ("chaos-mesh", [], "chaos-mesh"),
    ],
)
def test_auto_tries_chaos_mesh_where_the_cluster_has_it(asked, cluster, used):
    manifests = render(*cluster, network={"delay": "1ms"}, kubernetes={"impairment": asked})
    told = {"name": "PQDNS_IMPAIRMENT", "value": used}
    assert all(told in pod["containers"][0]["env"] for pod in pod_specs(manifests).values())


@pytest.mark.parametrize(
    "keys",
    [
        *({"transport": name} for name in TRANSPORTS),
        *({"transport": "turbodns", "sidecar": {"side": s}} for s in ("resolver", "servers")),
        {"transport": "udp", "sidecar": {"side": "servers"}},
        {"transport": "tcp-first", "streams": {"idle": 0}},
        {"transport": "dot", "zones": {"sld": {"software": "nsd"}}}
        | {"streams": {"keyExchange": "x25519", "resumption": "1-rtt"}},
        {"maxUdpSize": 4097},
        {"algorithm": "ml-dsa-44-mtl"},
        {"algorithm": "ml-dsa-44-mtl", "mtl": {"sigtag": False}},
        {"zones": {"tld": {"zsk": "ml-dsa-44-mtl"}}},
        {"zones": {"sld": {"keyset": [{"algorithm": "ml-dsa-44-mtl"}]}}},
        {"zones": {"root": {"nameServers": 2}, "sld": {"nameServers": 3}}},
        {"workload": {"kind": "replay"}, "zones": {"servers": 4, "tld": {"nameServers": 3}}},
        {"workload": {"kind": "replay"}, "zones": {"servers": 3}, "transport": "arrf"},
    ],
    ids=str,
)
def test_a_cell_installed_by_hand_has_its_topology_and_no_more_rights_than_they_need(keys):
    nodes = Topology.of(cells_of(**keys)[0].settings).nodes
    pods = pod_specs(render(**keys))
    assert pods.keys() == {*nodes, "test"}
    for node, pod in pods.items():
        rights = {c["name"]: c["securityContext"] for c in pod["containers"]}
        sidecar = node in nodes and nodes[node].sidecar
        assert ("sidecar" in rights) == bool(sidecar)
        assert pod.get("automountServiceAccountToken", True) == (node in ("client", "test"))
        for name, context in rights.items():
            assert "privileged" not in context
            assert context["capabilities"]["drop"] == ["ALL"]
            added = set(context["capabilities"]["add"]) - {"NET_BIND_SERVICE"}
            if name == "sidecar" and sidecar == "turbodns":
                assert added == {"NET_ADMIN", "NET_RAW"}
            elif name == "test" or (name == "sidecar" and node != "resolver"):
                assert added == set()
            else:
                assert added == {"NET_ADMIN"} | (set() if name == "sidecar" else {"NET_RAW"})


@pytest.mark.parametrize(
    ("asked", "version", "given"),
    [
        ("safe", "v1.32.0-gke.1", ["net.ipv4.tcp_wmem"]),
        ("safe", "v1.31.9", []),
        ("none", "v1.34.0", []),
        ("all", "v1.31.9", sorted(SYSCTLS)),
    ],
)
def test_the_pods_get_the_local_sysctls_that_their_cluster_allows(asked, version, given):
    manifests = render(f"--kube-version={version}", kubernetes={"sysctls": asked})
    wanted = [{"name": name, "value": SYSCTLS[name].value} for name in given]
    assert all(p["securityContext"]["sysctls"] == wanted for p in pod_specs(manifests).values())


def test_some_pods_can_be_kept_to_other_machines():
    selectors = {
        "nodeSelector": {"pool": "a", "zone": "x"},
        "nodeSelectors": {"sld": {"zone": "y"}},
    }
    keys = {"workload": {"kind": "replay"}, "zones": {"servers": 2}, "kubernetes": selectors}
    pods = pod_specs(render(**keys))
    assert {pod["nodeSelector"]["pool"] for pod in pods.values()} == {"a"}
    assert {n for n, pod in pods.items() if pod["nodeSelector"]["zone"] == "y"} == {"sld", "sld2"}


def test_a_topology_that_is_given_is_rendered_as_it_is():
    topology = {
        "resolver": {"role": "resolver", "software": "knot", "sidecar": None},
        "client": {"role": "client", "software": None, "sidecar": None},
        "root7": {"role": "server", "software": "knot", "sidecar": "qbf"},
    }
    pods = pod_specs(render(kubernetes={"topology": topology}))
    assert {node: [c["name"] for c in pod["containers"]] for node, pod in pods.items()} == {
        "resolver": ["resolver"],
        "root7": ["server", "sidecar"],
        "client": ["client"],
        "test": ["test"],
    }


def test_text_stays_text():
    text = "{{ fail 1 }} $(HOME) \"a\": 'b' \\n # \u00e9\U0001f511\n---\nkind: Pod"
    kubernetes = {"nodeSelector": {"a: b": text}}
    manifests = render(name="null", description=text, kubernetes=kubernetes, release="123")
    study = scenario_in(manifests).study
    assert (study.name, study.description) == ("null", text)
    assert all(pod["nodeSelector"] == {"a: b": text} for pod in pod_specs(manifests).values())
    assert [error for manifest in manifests for error in schema_errors(manifest)] == []
    [experiment] = render(OPERATOR, description=text, matrix={"seed": [1, 2**53 - 1]})
    assert experiment["spec"] == {
        "name": "demo",
        "description": text,
        "matrix": {"seed": [1, 2**53 - 1]},
    }


def test_the_longest_release_names_give_distinct_names_that_fit():
    names = [
        [m["metadata"]["name"] for m in render(CHAOS_MESH, release=r, network={"delay": "1ms"})]
        for r in ("a" * 53, "a" * 52 + "b")
    ]
    assert max(map(len, names[0])) <= 63 - len("-99")
    assert not set(names[0]) & set(names[1])


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"network": {"dealy": "1ms"}}, "dealy"),
        ({"transport": "quic"}, "/transport"),
        ({"kubernetes": {"impairment": "netem"}}, "/kubernetes/impairment"),
        ({"kubernetes": {"images": {"tag": "a b"}}}, "/kubernetes/images/tag"),
        ({"network": {"sld": {"bandwidth": "10mbps"}}}, "/network/sld/bandwidth"),
        ({"workload": {"timeout": 12}}, "/workload/timeout"),
        ({"middlebox": {"rate": 0.5}}, "/middlebox/rate"),
        ({"zones": {"tld": {"ttl": "1 moon"}}}, "/zones/tld/ttl"),
        ({"zones": {"sld": {"file": "my.zone"}}}, "pqdns upload FILE"),
        ({"zones": {"sld": {"file": "store:" + "0" * 64}}}, "only the operator has the uploads"),
        ({"maxUdpSize": 300}, "at least 512"),
    ],
)
def test_a_bad_value_is_refused_with_its_place(values, cause):
    assert cause in refusal(**values)


@pytest.mark.parametrize(
    ("example", "read", "words"),
    [
        ("10ms", units.parse_duration, ["", "ms", "Hours", "\u00b5s", "sec", "parsecs"]),
        ("1h", units.parse_ttl, ["", "s", "weeks", "parsecs"]),
        ("2%", units.parse_percentage, ["", "%", "Percent", "ms"]),
        (
            "100Mbit/s",
            units.parse_bandwidth,
            ["", "MB/s", "Mb/s", "mbps", "Mbit", "kibytes / sec", "MB", "MBIT/S", "kB/S"],
        ),
    ],
)
def test_the_schema_takes_the_units_that_the_command_line_does(example, read, words):
    def is_read(text):
        try:
            read(text)
        except ValueError:
            return False
        return True

    for parts in product(["2", "+02.0", "2,0"], ["", " ", "\u00a0"], words):
        text = "".join(parts)
        assert bool(re.search(units.patterns()[example], text)) == is_read(text), text


def test_only_a_shotgun_workload_gets_its_image_beside_the_client():
    assert "initContainers" not in pod_specs(render())["client"]
    images = {"shotgun": "example.org/shotgun:1"}
    manifests = render(
        workload={"kind": "shotgun"}, zones={"servers": 8}, kubernetes={"images": images}
    )
    [shotgun] = pod_specs(manifests)["client"]["initContainers"]
    assert (shotgun["image"], shotgun["restartPolicy"]) == (images["shotgun"], "Always")
    assert schema_errors(of_kind(manifests, "Job")[0]) == []


@pytest.mark.parametrize(
    "keys",
    [
        {"name": "no", "description": "EOF\nit's $HOME, `id` and {{ .Values }}", "seed": 10**15},
        {"name": "9 Ünusual: names!", "network.delay": "1.5ms", "Max_UDP_Size": 1400},
        {"name": "a" * 200, "matrix": {"network.loss": ["0%", "1%"], "x": {"on": {}}}},
    ],
)
def test_the_helm_command_that_the_form_offers_installs_its_scenario(keys, tmp_path, monkeypatch):
    verdict = ok(idle(tmp_path, monkeypatch).post("/api/scenarios/check", json={"scenario": keys}))
    # As it is pasted, but with a `helm` whose `install` only renders.
    helm = f'helm() {{ [ "$1" = install ] && shift && {helm_program()} template {OPERATOR} "$@"; }}'
    script = f"{helm}\n{verdict['commands']['helm']}"
    done = subprocess.run(["bash", "-c", script], cwd=CHECKOUT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    manifests = [manifest for manifest in YAML(typ="safe").load_all(done.stdout) if manifest]
    [experiment] = of_kind(manifests, "Experiment") or [None]
    installed = from_document(experiment["spec"], CHART) if experiment else scenario_in(manifests)
    written = from_document(keys, CHART)
    assert installed.cells == written.cells
    assert installed.study.description == written.study.description
