import json
from collections import Counter

import pytest

from harness import cells_of, pqdns, scenario_file
from pqdns.errors import InputError
from pqdns.scenario.load import load
from pqdns.scenario.settings import Settings

LINKS = {
    "slow": {"network.delay": "10ms", "network.bandwidth": "128kB/s"},
    "far": {"network": {"delay": "100ms"}},
}
STUDY = {
    "matrix": {
        "algorithm": ["rsa-2048", "falcon-512"],
        "transport": ["tcp-fresh", "arrf"],
        "link": LINKS,
    },
    "exclude": [{"algorithm": "rsa-2048", "transport": "arrf"}],
    "published": {"source": "a paper", "figures": [{"cell": {"link": "far"}, "meanMs": 5}]},
}


def labels(cells):
    return [tuple(cell.labels.values()) for cell in cells]


def test_cells_are_the_product_less_exclude_plus_include():
    include = [{"algorithm": "ed448", "link": "far", "maxUdpSize": 512}]
    cells = cells_of(**STUDY, include=include, network={"mtu": 1400})
    assert labels(cells) == [
        ("rsa-2048", "tcp-fresh", "slow"),
        ("rsa-2048", "tcp-fresh", "far"),
        ("falcon-512", "tcp-fresh", "slow"),
        ("falcon-512", "tcp-fresh", "far"),
        ("falcon-512", "arrf", "slow"),
        ("falcon-512", "arrf", "far"),
        ("ed448", "native", "far", 512),
    ]
    link = cells[0].settings.network.link("sld")
    assert (link.delay, link.bandwidth, link.mtu) == (10**7, 128_000, 1400)
    assert cells[-1].settings.max_udp_size == 512
    assert [cell.published is not None for cell in cells[:2]] == [False, True]


def test_an_id_depends_on_the_cell_alone():
    one = cells_of(matrix={"algorithm": ["ed448", "falcon-512"], "network.delay": ["1ms", "2ms"]})
    other = cells_of(matrix={"network.delay": ["2000us"], "algorithm": ["Falcon-512"]})
    assert other[0].id == one[3].id == "falcon-512-2ms-ce9cfce5"
    assert other[0].labels == {"network.delay": "2000us", "algorithm": "Falcon-512"}


def test_labels_that_look_alike_get_different_ids():
    bundles = {name: {"seed": n} for n, name in enumerate(["a+b", "a/b", "../..", "\u00e9"])}
    ids = [cell.id for cell in cells_of(matrix={"x": bundles})]
    assert len(set(ids)) == 4
    assert all(cell_id.replace("-", "").isalnum() and cell_id.isascii() for cell_id in ids)


ALL_SET = {level: {"algorithm": "ed448"} for level in ("root", "tld", "sld")}


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        ({"zones": ALL_SET, "matrix": {"algorithm": ["rsa-2048"]}}, "every zone overrides it"),
        ({"matrix": {"sidecar.window": [1, 2]}}, "changes nothing"),
        ({"algorithm": "none", "matrix": {"zones.sld.denial": ["nsec", "nsec3"]}}, "nothing"),
        ({"matrix": {"middlebox.rate": ["1%", "2%"]}}, "changes nothing"),
        ({"matrix": {"network.delay": ["1ms", "1000us"]}}, "listed twice"),
        ({"matrix": {"network.delay": ["1ms"], "link": LINKS}}, "sets network.delay too"),
        ({"matrix": {"rounds": [1, 2]}}, "unknown key 'rounds'"),
        ({"matrix": {"seed": []}}, "at least one value"),
        ({"matrix": {"seed": [1, 2]}, "exclude": [{"seed": 3}]}, "valid choices: 1, 2"),
        ({"matrix": {"link": LINKS}, "exclude": [{"link": "near"}]}, "valid choices: slow, far"),
        ({"matrix": {"seed": [1]}, "exclude": [{"transport": "udp"}]}, "unknown axis"),
        ({"matrix": {"seed": [1]}, "exclude": [{"seed": 1}]}, "0 cells"),
        ({"matrix": {"seed": list(range(2001))}}, "1 to 2,000"),
        ({"maxUdpSize": 256, "matrix": {"transport": ["arrf", "qbf"]}}, "cell transport=qbf"),
    ],
)
def test_a_matrix_that_would_mislead_is_refused(scenario, message):
    with pytest.raises(InputError, match=message):
        cells_of(**scenario)


def test_settings_need_to_agree_only_within_each_cell():
    cells = cells_of(maxUdpSize=256, matrix={"transport": ["arrf", "arrf-sequential"]})
    assert [cell.settings.max_udp_size for cell in cells] == [256, 256]


def test_setting_an_axis_chooses_its_values(tmp_path):
    file = str(scenario_file(tmp_path, **STUDY))
    cells = load(file, ["algorithm=falcon-512", "link=far", "workload.queries=3"]).cells
    assert labels(cells) == [("falcon-512", "tcp-fresh", "far"), ("falcon-512", "arrf", "far")]
    assert all(cell.published and cell.settings.workload.queries == 3 for cell in cells)
    assert len(load(file, ["matrix.transport=[arrf, udp]"]).cells) == 6
    with pytest.raises(InputError, match="the axis link sets this"):
        load(file, ["network.delay=1ms"])


@pytest.mark.parametrize("values", ["knot,bind", "[knot, bind]"])
def test_several_values_for_a_key_that_is_no_axis_are_told_how_to_make_one(values):
    with pytest.raises(InputError, match=r"--set 'matrix.resolver.software=\[A, B\]'"):
        load("demo", [f"resolver.software={values}"])
    assert len(load("demo", ["matrix.resolver.software=[knot, bind]"]).cells) == 18
    for wrong in "resolver.software=knoot", "middlebox.drop=tcp,zz", "zones.sld.keyset=[]":
        with pytest.raises(InputError, match=r"^--set (?!.*matrix)"):
            load("demo", [wrong])


@pytest.mark.parametrize("change", ["network.mtu=1400", "transport=qbf"])
def test_published_figures_do_not_stand_beside_a_different_experiment(tmp_path, change):
    cells = load(str(scenario_file(tmp_path, **STUDY)), [change]).cells
    assert [cell.published for cell in cells] == [None] * len(cells)


@pytest.mark.parametrize("change", ["seed", "sede=1", "seed=x", "network.jitter=5"])
def test_a_bad_override_is_blamed_on_the_override(tmp_path, change):
    with pytest.raises(InputError, match=r"^--set "):
        load(str(scenario_file(tmp_path, seed=4)), [change])


def test_a_comma_parts_an_axiss_values_unless_it_could_be_a_decimal_point(tmp_path):
    matrix = {"network.loss": ["9%"], "maxUdpSize": [600]}
    file = str(scenario_file(tmp_path, matrix=matrix, include=[{"seed": 2}]))
    cells = load(file, ["network.loss=0%,1%", "maxUdpSize=512,700"]).cells
    assert labels(cells) == [("0%", 512), ("0%", 700), ("1%", 512), ("1%", 700)]
    assert labels(load(file, ["maxUdpSize=1232"]).cells) == [("9%", 1232), ("0%", 1232, 2)]
    with pytest.raises(InputError, match="one value or several"):
        load(file, ["network.loss=0,5%"])


def test_check_lists_the_whole_arrf_study():
    cells = json.loads(pqdns("check", "arrf-study", "--json").stdout)["cells"]
    assert Counter(cell["settings"]["link"] for cell in cells) == dict.fromkeys(
        ["slow", "near", "far", "ideal"], 32
    )


def test_a_ramp_has_a_short_timeout_and_traffic_that_outlasts_its_fastest_step():
    def of(**given):
        workload = Settings.model_validate({"workload": given}).workload
        generated = workload.generated
        return workload.timeout / 1e9, round(generated.rate * generated.duration / 1e9)

    assert of(kind="replay") == (12, 2000)
    assert of(ramp={}) == (1, 220_000)
    assert of(ramp={"step": "6s", "limit": 1000}) == (3, 6600)
    assert of(ramp={}, timeout="12s", generated={"rate": 200}) == (12, 2000)


def test_an_empty_ramp_takes_the_defaults_and_a_null_one_is_none(tmp_path):
    def starts(*sets, **keys):
        cells = load(str(scenario_file(tmp_path, **keys)), sets).cells
        return [(w.kind, w.ramp and w.ramp.start) for c in cells for w in [c.settings.workload]]

    assert starts(workload={"ramp": {}}) == starts("workload.ramp={}") == [("replay", 100)]
    assert starts("workload.ramp=null", workload={"ramp": {"start": 5}}) == [("probe", None)]
    assert starts(matrix={"workload.ramp": [None, {}]}) == [("probe", None), ("replay", 100)]


@pytest.mark.parametrize("order", [1, -1])
def test_a_dotted_key_and_its_section_add_up_in_either_order(order):
    written = [
        ("matrix.transport", ["udp", "arrf"]),
        ("matrix", {"seed": [1, 2]}),
        ("algorithmNumbers.falcon-512", 17),
        ("algorithmNumbers", {"mayo-1": 19}),
        ("workload.ramp.start", 5),
        ("workload.ramp", {}),
    ]
    first, *others = cells_of(**dict(written[::order]))
    assert len(others) == 3 and first.settings.workload.ramp.start == 5
    assert first.settings.algorithm_numbers == {"falcon-512": 17, "mayo-1": 19}
    with pytest.raises(InputError, match=r"matrix\.seed is set twice"):
        cells_of(**dict([*written, ("matrix.seed", [3])][::order]))
