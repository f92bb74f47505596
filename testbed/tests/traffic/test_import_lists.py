import gzip
from collections import Counter

import pytest

from captures import questions, sent
from pqdns.errors import InputError

PLAIN = "a.com\nb.org\nxn--bcher-kva.de\n"
NAMES = ["a.com. A", "b.org. A", "xn--bcher-kva.de. A"]
TYPED = ["a.com. A", "b.org. MX", "c.de. AAAA"]


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.replace("\n", "\r").encode("utf-16"),
        gzip.compress(PLAIN.encode()),
        "\ufeff# top\r\n A.COM. \r\n\r\n\ufeffb.org\xa0# shop\r\nBücher.de",
        "Domain\n" + PLAIN,
        "Popular\n" + PLAIN,
        "Rang;Webseite;Art\n1;a.com;Suche\n20;b.org;Verein\n300;bücher.de;Handel\n",
        "| # | Site |\n|---|---|\n| 1 | a.com |\n| 2 | b.org |\n| 3 | bücher.de |\n",
        "domain,ip\na.com,192.0.2.1\nb.org,192.0.2.2\nbücher.de,192.0.2.3\n",
        "1,a.com\n2,b.org\n3,bücher.de\n",
        "     1\ta.com\n     2\tb.org\n     3\tbücher.de\n",
        "1. a.com\n2. b.org\n3. bücher.de\n",
        'Top sites\n\n"Rank";"Domain"\n"1";"a.com"\n;\n"2";"b.org"\n"3";"bücher.de"\n',
        "GlobalRank,TldRank,Domain,TLD\n1,1,a.com,mx\n2,1,b.org,mx\n3,1,bücher.de,de\n",
        "origin,rank\nhttps://a.com,1000\nhttp://b.org:8080,1000\nhttps://bücher.de/,5000\n",
        "rank\tdomain\n1\ta.com\nrank\tdomain\n2\tb.org\n3\tbücher.de\n",
        "sep=;\n; a comment; of sorts\n1;a.com\n;b.org\n#REF!;bücher.de\n",
        "rank,domain,time\n1,a.com,0.3\n2,b.org,0.1\n3,bücher.de,0.2\n",
        "rank,domain,timestamp\n1,a.com,1772442840\n2,b.org,1772442840\n3,bücher.de,\n",
        "id,domain,country_code\n7,a.com,1\n8,b.org,44\n9,bücher.de,49\n",
        "domain,ip,seen\n" + PLAIN.replace("\n", ",192.0.2.1,2026-03-02 09:14:00\n"),
    ],
    ids=range(21),
)
def test_a_name_list_however_it_is_saved(imported, content):
    traffic = imported(content)
    assert questions(traffic.pellet) == NAMES
    assert (traffic.summary.skipped, traffic.summary.warnings) == (0, [])


@pytest.mark.parametrize(
    "content",
    [
        "; dnsperf\na.com. A\nb.org mx ; mail\nc.de\t\tTYPE28\n",
        "a.com\nb.org\tMX\nc.de AAAA\n",
        "a.com IN A\nb.org IN MX\nc.de IN AAAA\n",
        "dns.qry.name\tdns.qry.type\na.com\t1\nb.org\t15\nc.de\t28\n",
        "a.com\t1\nb.org\t15\nc.de\t28\n",
        "0x0001\ta.com\n0x000f\tb.org\n0x001c\tc.de\n",
        "domain,type\na.com,1\nb.org,15\nc.de,28\n",
        "domain,type\na.com,1\nb.org,9\nc.de,2\n",
        "Type, Name\nA, a.com\nMX, b.org\nAAAA, c.de\n",
        "qname,qtype_id\na.com,1\nb.org,15\nc.de,28\n",
    ],
    ids=range(10),
)
def test_a_list_with_types(imported, content):
    assert questions(imported(content).pellet) == TYPED


def test_bad_lines_are_counted_and_the_first_is_shown(imported):
    bad = ["a.com AAA", "a..com A", "a.com A extra", "192.0.2.1", "a.com AXFR"]
    traffic = imported("\n".join([*TYPED, "odd:name A", ". NS", *bad]))
    assert questions(traffic.pellet) == [*TYPED, "odd:name. A", ". NS"]
    assert traffic.summary.skipped_because == {"malformed": 4, "metaType": 1}
    assert traffic.summary.warnings[0].endswith('4, first on line 6: "a.com AAA"')


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("wpad\na.com\nb.org\n", "single words taken as names: 1"),
        (
            'name,type\n"a.com\nx",MX\n<b>a.com</b>,A\n' + "a.com,A\n" * 4,
            "do not fit the format: 3",
        ),
    ],
)
def test_what_may_not_be_meant_gets_a_warning(imported, content, warning):
    [given] = imported(content).summary.warnings
    assert warning in given


def test_a_list_is_evenly_spaced_among_its_clients(imported):
    traffic = imported(PLAIN, rate=4, clients=2)
    rows = [row[:2] for row in sent(traffic.pellet)]
    assert rows == [(0, "fd00::1"), (250_000, "fd00::2"), (500_000, "fd00::1")]
    assert traffic.summary.timing == "modelled"


@pytest.mark.parametrize(
    "content",
    [
        "    300 a.com\n    100 b.org\n      1 c.de\n",
        "   1 c.de\n 100 b.org\n 300 a.com\n",
        "100 b.org\tA\n300 a.com\tA\n1 c.de\tA\n",
        "Name;Count\na.com;300\nb.org;100\nc.de;1\nd.de;0\nTotal;401\n",
        "domain|count(domain)\na.com|300\nb.org|100\nc.de|1\n",
        "qname,qtype,cnt\na.com,A,300\nb.org,A,100\nc.de,A,1\n",
        "domain,num_queries\na.com,300\nb.org,100\nc.de,1\n",
    ],
    ids=range(7),
)
def test_counts_are_kept_and_their_queries_shuffled(imported, content):
    asked = questions(imported(content).pellet)
    assert Counter(asked) == {"a.com. A": 300, "b.org. A": 100, "c.de. A": 1}
    assert asked[:200].count("b.org. A") == pytest.approx(50, abs=15)
    drawn = questions(imported(content, queries=800).pellet)
    assert (len(drawn), drawn.count("b.org. A")) == (800, pytest.approx(200, abs=40))


def test_queries_are_drawn_by_the_rank_column(imported):
    traffic = imported('domain,rank\nc.de,"1,000"\na.com,1E+00\nb.org,2.0\n', queries=1100)
    counts = Counter(questions(traffic.pellet))
    drawn = [counts[f"{name}. A"] for name in ("a.com", "b.org", "c.de")]
    assert drawn == pytest.approx([600, 300, 200], abs=50)


@pytest.mark.parametrize(
    ("content", "options", "why"),
    [
        ("# nothing\n\n", {}, "only comments"),
        ("rank,domain\n", {}, "only a header"),
        ("The quick brown fox\njumps over the dog\n", {}, "fits no known format"),
        ("1,2\n3,4\n", {}, "fits no known format"),
        ("a.com\n<p>\n</p>\n", {}, "fits no known format\nLine 2: .<p>"),
        ("a" * 70_000, {}, "over 64 KiB"),
        (gzip.compress(PLAIN.encode())[:-12], {}, "cannot be read"),
        ("rank,domain\nn/a,a.com\n", {"queries": 5}, "line 2: it has no whole number"),
        (PLAIN, {"port": 54}, "are for captures"),
        ("a.com\t16\nb.org\t5\n", {}, "may be types, counts or ranks"),
        ("a.com,532\nb.org,17\n", {}, "may be types, counts or ranks"),
        ("2,a.com\n3,b.org\n1,c.de\n", {}, "may be types, counts or ranks"),
        ("domain,type\na.com,1\nb.org,2\n", {}, "may be Pi-hole's or the protocol's"),
        ("a.com 192.0.2.1\nb.org 192.0.2.2\n", {}, "which addresses are the clients'"),
        ("name,count\na.com,5\nb.org,n/a\n", {}, "line 3: it has no whole number as its count"),
        ("time,name\n46083.384722,a.com\n", {}, "no times in a known form"),
        ("milk\neggs\nflour\n", {}, "mostly not names but single words"),
        ("hostname,ip,lookup\npc.lan,192.0.2.1,a.com\n", {}, "several columns hold names"),
        ("name,count\na.com,2000000000\n", {}, "--queries N draws fewer"),
        ("a.com\n" * 200 + "<p>\n" * 201, {}, "is mostly not; .* first on line 201"),
        (PLAIN, {"exponent": 2}, "needs --queries"),
        (PLAIN, {"rate": float("nan")}, "--rate must be"),
    ],
    ids=range(22),
)
def test_what_is_not_a_list_is_refused(imported, content, options, why):
    with pytest.raises(InputError, match=why):
        imported(content, **options)
