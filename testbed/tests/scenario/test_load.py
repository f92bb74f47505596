import codecs
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import pqdns
from pqdns.errors import InputError
from pqdns.scenario import keys
from pqdns.scenario.inputs import shipped_scenarios
from pqdns.scenario.load import from_document, load
from pqdns.scenario.model import ScenarioFile
from pqdns.scenario.settings import Settings

CLEAN = """name: sample
maxUdpSize: 1400
network:
  delay: 10ms
  sld: {loss: 2%}
matrix:
  algorithm: [falcon-512, ml-dsa-44]
"""


def loaded(folder, content, *sets):
    file = folder / "s.yaml"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load(str(file), sets)


def meaning(scenario):
    return [(cell.id, cell.settings) for cell in scenario.cells]


@pytest.mark.parametrize(
    "variant",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "  \n\n").rstrip(),
        CLEAN.replace(" ", "\u00a0"),
        CLEAN.upper(),
        CLEAN.replace("maxUdpSize", "max_udp_size").replace("ml-dsa-44", "ML_DSA_44"),
        CLEAN.replace("1400", "'1400'").replace("10ms", "0.01 s"),
        CLEAN.replace("  sld: {loss: 2%}", "network.sld.loss: 2 %"),
        CLEAN + "zones:\nmiddlebox: {drop: none}\nexclude:\n",
        "---\n# a comment\n" + CLEAN + "...\n",
    ],
)
def test_a_file_as_people_save_it_means_the_same(tmp_path, variant):
    assert meaning(loaded(tmp_path, variant)) == meaning(loaded(tmp_path, CLEAN))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "network:\n  dealy: 1ms",
            r"s.yaml:3: network.dealy: .*mean delay.*choices: delay, jitter",
        ),
        ("algorithm: falkon512", r"s.yaml:2: algorithm: .*mean falcon-512.*choices: rsa-1024"),
        ("network: {bandwidth: 1mbps}", r"s.yaml:2: network.bandwidth: .*ambiguous.*Mbit/s"),
        ("matrix:\n  transport:\n  - udp\n  - quic", r"s.yaml:5: matrix.transport\[1\]: .*qbf"),
        ("matrix:\n  l:\n    a: {network.mtu: 9}", r"s.yaml:4: matrix.l.a.network.mtu: .*576"),
        ("zones: {sld: {keyset: [{algorithm: ed448, rol: ksk}]}}", r"keyset\[0\].rol: .*role"),
        ("zones: {sld: {keyset: [{algorithm: ed448, role: ksk}]}}", "needs a ZSK or CSK"),
        ("seed: 1\nseed: 2", r"s.yaml:3: 'seed' is set twice"),
        ("network: {delay: 1ms}\nnetwork.delay: 2ms", "network.delay is set twice"),
        ("network:\n\tdelay: 1ms", r"s.yaml:3: .*indent with spaces"),
        ("network: 10ms", "network: should be a mapping"),
        ("network: {bandwidth: }\nseed:", r"s.yaml:3: seed: has no value"),
        ("network: {delay: 1ms, jitter: 2ms}", "jitter is larger than its delay"),
        ("network: {ip: v6, tld: {mtu: 1000}}", "tld link's mtu"),
        ("maxUdpSize: 256", "at least 512 with native"),
        ("workload: {queries: true}", "whole number"),
        ("workload: {qtype: AXFR}", "query type"),
        ("algorithmNumbers: {falcon-512: 13}", "cannot be number 13"),
        ("algorithmNumbers: {falcon-512: 18}", "give ml-dsa-44 a new one too"),
        ("zones: {sld: {origin: 'a..b'}}", "not a domain name"),
        ("seed: " + "[" * 5000, "nested more than 16 deep"),
        ("global: &a {b: *a}", "aliases expand"),
        ("# " + "x" * 300_000, "at most 256 KiB"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_named_with_its_place(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        loaded(tmp_path, f"name: x\n{text}\n")


def test_a_name_may_hold_any_script_but_no_control_character(tmp_path):
    name = "\U0001f469\u200d\U0001f52c \u0645\u200c\u06cc"
    assert loaded(tmp_path, f"name: {name}").study.name == name
    with pytest.raises(InputError, match="control characters"):
        loaded(tmp_path, r'name: "\e[2J"')


def test_aliases_cannot_multiply_without_bound(tmp_path):
    lines = [f"  a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(9)]
    with pytest.raises(InputError, match="aliases expand"):
        loaded(tmp_path, "\n".join(["name: x", "global:", "  a0: &a0 [x]", *lines]))


def test_all_mistakes_are_reported_together(tmp_path):
    with pytest.raises(InputError) as caught:
        loaded(tmp_path, "algorithm: rsa\nrounds: 0\nnetwork: {delay: 5}")
    places = [line.split(": ")[1] for line in str(caught.value).splitlines()]
    assert sorted(places) == ["algorithm", "name", "network.delay", "rounds"]


def test_bad_input_exits_2_and_starts_nothing(tmp_path):
    (tmp_path / "s.yaml").write_text("name: x\ntransprot: udp\n")
    done = pqdns("run", "s.yaml", "--json", status=2, cwd=tmp_path)
    assert "s.yaml:2: transprot" in done.stderr
    assert "transport" in json.loads(done.stdout)["error"]
    assert not (tmp_path / "runs").exists()


def test_a_usage_error_is_one_json_document_too():
    done = pqdns("run", "demo", "--jobs", "0", "--json", status=2)
    assert "--jobs" in json.loads(done.stdout)["error"]


def test_the_defaults_are_the_documented_ones(tmp_path):
    [cell] = loaded(tmp_path, "name: 2026-01-01").cells
    flat = keys.flatten(cell.settings.model_dump())
    expected = {
        "algorithm": "ml-dsa-44",
        "transport": "native",
        "maxUdpSize": 1232,
        "network.bandwidth": "unlimited",
        "network.tcp.congestion": "cubic",
        "workload.queries": 50,
        "workload.timeout": "12s",
        "middlebox.rate": "100%",
    }
    assert {key: flat[key] for key in expected} == expected


def test_loss_spares_the_client_unless_it_is_set_there(tmp_path):
    text = "name: x\nnetwork: {delay: 10ms, loss: 1%, root: {delay: 0}}"
    network = loaded(tmp_path, text).cells[0].settings.network
    assert (network.link("client").loss, network.link("root").loss) == (0, 0.01)
    assert (network.link("client").delay, network.link("root").delay) == (10**7, 0)
    network = loaded(tmp_path, text, "network.client.loss=3%").cells[0].settings.network
    assert network.link("client").loss == 0.03


@pytest.mark.parametrize("name", shipped_scenarios())
def test_a_shipped_scenarios_resolved_cells_read_back(name):
    for cell in load(name).cells:
        assert (
            Settings.model_validate(cell.settings.model_dump()).effect() == cell.settings.effect()
        )


_WORDS = [*keys.fields(ScenarioFile), "delay", "sld", "keyset", "network.loss", "cell", "figures"]
_VALUES = st.recursive(
    st.sampled_from([None, True, 0, 7, -1, 0.5, "", "udp", "1ms", "2%", "ed448", "none", *_WORDS]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(_WORDS), inner, max_size=3)
    ),
    max_leaves=8,
)


@given(
    st.dictionaries(st.sampled_from(_WORDS), _VALUES, max_size=2), _VALUES, st.sampled_from(_WORDS)
)
def test_any_document_gives_cells_or_a_message(tmp_path, document, value, axis):
    for attempt in (document, {"matrix": {axis: value}}, {"include": [{axis: value}]}):
        try:
            assert from_document({"name": "x"} | attempt, tmp_path).cells
        except InputError as error:
            assert str(error)


@given(st.text(":-[]{},&*!|>?#%'\" \n\tab1<.", max_size=25), st.sampled_from(_WORDS))
def test_any_text_gives_cells_or_a_message(tmp_path, text, key):
    for content, sets in [(f"name: x\n{key}: {text}", []), (text, []), (CLEAN, [f"{key}={text}"])]:
        try:
            assert loaded(tmp_path, content, *sets).cells
        except InputError as error:
            assert str(error)
