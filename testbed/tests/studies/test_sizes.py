import json
import random
from collections import Counter

import pytest

from harness import pqdns, shared, zone_file
from pqdns.algorithms import ALGORITHMS
from pqdns.cli import application
from pqdns.concurrency import run_interruptibly
from pqdns.errors import InputError
from pqdns.plan.questions import Question
from pqdns.plan.zones import outline
from pqdns.plan.zones.cache import ZoneCache
from pqdns.plan.zones.signed import Denial
from pqdns.studies import sizes
from pqdns.studies.document import export
from pqdns.studies.signing import Signing
from pqdns.studies.sizes import server
from pqdns.studies.sizes.anatomy import Anatomy, is_truncated
from pqdns.studies.sizes.excerpt import excerpt
from pqdns.studies.sizes.survey import FAST, signed

#: The SOA and NODATA columns of the slides "PQC for DNSSEC", and its DNSKEY column.
SLIDES = {
    "falcon-512": (797, 1518, 3244),
    "hawk-256": (380, 684, 1237),
    "mayo-1": (131 + 454, 1094, 3382),
    "modelled": (279, 482, 366),
    "rsa-2048": (387, 698, 864),
    "ecdsa-p256": (195, 314, 280),
}
DENIALS = [Denial("nsec"), Denial("nsec3"), Denial("nsec3", 2, "c0ffee", opt_out=True)]


def measure(**options):
    return sizes.measure(sizes.Options.model_validate(options))


def test_the_root_zone_gives_the_slides_sizes():
    zone = str(shared("zones/root.zone"))
    sqisign = {"publicKeyBytes": 65, "signatureBytes": 148, "verifyTime": "1us"}
    result = measure(
        zone=zone, algorithm=list(SLIDES), modelled=sqisign, denial="nsec", keys="split"
    )
    assert [row.algorithm for row in result.rows] == list(SLIDES)
    for row in result.rows:
        soa, nodata, dnskey = SLIDES[row.algorithm]
        second_signature = (30 + 666) * (row.algorithm == "falcon-512")
        ours = [row.answers[shape].bytes for shape in ("SOA", "NODATA", "DNSKEY")]
        assert ours == [soa + 2, nodata + 2, dnskey - second_signature]
        assert row.modelled == (row.algorithm in ("hawk-256", "modelled"))
        assert "A" not in row.answers
    assert (result.signed_with.algorithm, len(result.signed_with.keys)) == ("rsa-2048", 4)


def test_falcons_five_shapes_fall_on_the_published_sides_of_1232():
    done = pqdns("sizes", "--algorithm", "Falcon_512", "--keys", "combined", "--json")
    nsec, nsec3 = (row["answers"] for row in json.loads(done.stdout)["rows"])
    five = [nsec["A"], nsec["AAAA"], nsec["wildcard"], nsec3["wildcard"], nsec["DNSKEY"]]
    assert [answer["truncated"] for answer in five] == [False, False, True, True, True]
    assert [answer["exceeds"] for answer in five] == [None, None, 1452, 1452, 1452]
    # Header, question, two A records, an RRSIG and OPT.
    assert nsec["A"]["bytes"] == 12 + 24 + 2 * 16 + (12 + 18 + 16 + 666) + 11
    assert nsec["A"]["amplification"] == nsec["A"]["bytes"] / (12 + 24 + 11)


def test_each_limit_is_marked_and_a_model_is_labelled_in_every_format():
    model = {"publicKeyBytes": 16, "signatureBytes": 30_000, "verifyTime": "1us"}
    names = ["modelled", "mayo-1", "hawk-512"]
    result = measure(modelled=model, algorithm=names, denial="nsec", keys="split,double")
    huge, _, hawk, *_ = (row.answers for row in result.rows)
    assert (huge["A"].exceeds, huge["NXDOMAIN"].exceeds, hawk["NODATA"].exceeds) == (
        12_078,
        65_535,
        1232,
    )
    assert huge["NXDOMAIN"].bytes is huge["NXDOMAIN"].amplification is None
    assert [row.answers["A"].signatures for row in result.rows] == [1, 1, 1, 2, 2, 2]
    document = sizes.view(result)
    assert {"*** 30,125", "over 65,535"} <= set(document.tables[0].rows[0])
    for form in ("markdown", "latex", "svg", "html"):
        assert "hawk-512 (modelled)" in export(result, document, form)
    assert "hawk-512,true" in export(result, document, "csv").lower()


def test_an_rrset_that_no_message_can_hold_is_over_the_last_limit(tmp_path):
    records = (f"big A 10.0.{n // 250}.{n % 250}" for n in range(4200))
    zone = tmp_path / zone_file(tmp_path, "t.example.", "@ NS ns.provider.net.", *records)
    [row] = measure(zone=str(zone), algorithm="ed25519", denial="nsec", keys="split").rows
    assert (row.answers["A"].bytes, row.zone.over[65_535]) == (None, 0.25)


def test_the_worst_case_may_hold_data_that_only_servers_accept(tmp_path):
    records = ['a URI 1 1 ""', f'a URI 1 2 "{"x" * 900}"']
    zone = tmp_path / zone_file(tmp_path, "t.example.", "@ NS ns.provider.net.", *records)
    [row] = measure(zone=str(zone), algorithm="ed25519", denial="nsec", keys="split").rows
    assert (row.worst_case.name, row.worst_case.type) == ("a.t.example.", "URI")


def tangled_zone(folder, seed):
    """Wildcards, aliases, empty non-terminals and delegations, and questions among them."""
    chance = random.Random(seed)

    def name():
        labels = chance.choices(["a", "b", "c", "d", "long-label", r"e\.f"], k=chance.randint(1, 3))
        return ".".join(labels)

    kinds = [
        lambda n: [f"{n} A 192.0.2.{i}" for i in range(chance.randint(1, 30))],
        lambda n: [f"{n} AAAA 2001:db8::1", f"{n} MX 1 {name()}", f"{n} MX 2 {name()}"],
        lambda n: [f"{n} CNAME {name()}"],
        lambda n: [f"*.{n} A 192.0.2.1"],
        lambda n: [f"*.{n} CNAME {name()}"],
        lambda n: [f"{n} NS {name()}", f"{n} DS 1 13 2 {'00' * 32}"],
        lambda n: [
            record
            for i in range(chance.randint(1, 13))
            for record in (f"{n} NS ns{i}.{n}", f"ns{i}.{n} AAAA 2001:db8::{i}")
        ],
    ]
    owners = dict.fromkeys(name() for _ in range(25))
    records = [line for owner in owners for line in chance.choice(kinds)(owner)]
    file = folder / zone_file(folder, "t.example.", "@ NS ns", "ns A 192.0.2.1", *records)
    types = ["A", "AAAA", "MX", "NS", "DS", "DNSKEY", "ANY", "RRSIG", "NSEC"]
    asked = [Question(f"{name()}.t.example.", chance.choice(types)) for _ in range(150)]
    return file, asked + [Question("t.example.", qtype) for qtype in types]


@pytest.mark.parametrize("seed", range(6))
def test_sums_and_excerpts_agree_with_knotd_on_the_whole_signed_zone(tmp_path, seed):
    cache, denial = ZoneCache(tmp_path), DENIALS[seed % 3]
    file, asked = tangled_zone(tmp_path, seed)
    zone = outline.of_file(file, None, cache)
    falcon = ALGORITHMS["falcon-512"]
    signing = Signing.of(falcon) + Signing.of(FAST) if seed % 2 else Signing.of(falcon, "combined")

    async def replies(file, signing, questions, size=None):
        served = await signed(cache, file, zone.origin, denial, signing)
        return await server.replies(served, zone.origin, [server.Ask(q, size) for q in questions])

    async def compare():
        surveyed = await replies(zone.file, Signing.of(FAST), asked)
        parts = [Anatomy.of(reply, FAST) for reply in surveyed]
        tcp, udp = [await replies(zone.file, signing, asked, size) for size in (None, 1232)]
        assert [part.whole.size(signing) for part in parts] == list(map(len, tcp))
        truncated = list(map(is_truncated, udp))
        assert [part.required.size(signing) > 1232 for part in parts] == truncated
        assert min(Counter(truncated)[side] for side in (True, False)) > 5

        for few in (slice(0, 5), slice(5, 10)):
            text = excerpt(zone, denial, surveyed[few])
            assert len(text) < zone.file.stat().st_size
            again = await replies(cache.keep_text(text), signing, asked[few])
            assert list(map(len, again)) == list(map(len, tcp[few]))

    run_interruptibly(compare())


@pytest.mark.parametrize("seed", range(3))
def test_no_ordinary_question_gets_a_larger_answer_than_the_worst_case(tmp_path, seed):
    file, asked = tangled_zone(tmp_path, seed)
    denial, signing = DENIALS[seed % 2], Signing.of(ALGORITHMS["mayo-2"])
    [row] = measure(zone=str(file), algorithm="mayo-2", denial=denial.kind, keys="split").rows
    prefixes = [
        "",
        "_ldap._tcp.default-first-site-name._sites.dc._msdcs.",
        f"{'k' * 56}._smimecert.",
    ]
    asks = [
        server.Ask(Question(prefix + question.name, question.type), cookie=True)
        for question in asked
        for prefix in prefixes
        if question.type not in ("DNSKEY", "RRSIG")
    ]

    async def required(asks):
        served = await signed(ZoneCache(tmp_path), file, "t.example.", denial, signing)
        replies = await server.replies(served, "t.example.", asks)
        return [
            Anatomy.of(reply, signing.algorithms[0]).required.size(signing) for reply in replies
        ]

    worst = server.Ask(Question(row.worst_case.name, row.worst_case.type), cookie=True)
    *ordinary, claimed = run_interruptibly(required([*asks, worst]))
    assert max(ordinary) <= claimed <= row.worst_case.bytes


def test_traffic_is_weighted_by_its_queries(tmp_path):
    asked = ["www.shapes.example A"] * 6 + ["nope.shapes.example A"] * 2 + ["example.com A"]
    (tmp_path / "list.txt").write_text("\n".join(asked) + "\n")
    pqdns("import", tmp_path / "list.txt", "-o", tmp_path / "traffic")
    inputs = {"traffic": str(tmp_path / "traffic"), "denial": "nsec", "keys": "split"}
    result = measure(zone="builtin:shapes", algorithm="ed25519,falcon-512,ml-dsa-44", **inputs)
    assert [row.traffic.leaves_udp for row in result.rows] == [0, 0.25, 1]
    assert (result.traffic.queries, result.traffic.left_out) == (8, 1)


def test_with_no_zone_each_query_goes_to_its_own_domain():
    one = {"algorithm": "falcon-512", "denial": "nsec", "keys": "split"}
    existing = measure(traffic="builtin:zipf", **one)
    assert existing.traffic.own_domains and existing.traffic.left_out == 0
    assert 1 <= existing.rows[0].traffic.mean_signed_rrsets < 2
    assert measure(traffic="builtin:random-subdomains", **one).rows[0].traffic.leaves_udp == 1


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--algorithm", "falkon512"], "did you mean falcon-512"),
        (["--origin", "example.com"], "give the zone too"),
        (["--zone", "absent.zone"], "no such file"),
        (["--question", "example.com A"], "is not in shapes.example."),
        (["--question", "shapes.example AXFR"], "--question: "),
        (["--algorithm", "ecdsa-p256", "--keys", "double"], "takes two algorithms"),
    ],
)
def test_bad_input_is_named(arguments, said):
    with pytest.raises(InputError, match=said):
        application()(["sizes", *arguments], standalone_mode=False)
