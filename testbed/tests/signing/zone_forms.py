"""Zones in the forms that BIND or Knot reads. Each has `{origin}` for its own, with no dot."""

import base64
import random
import re
from pathlib import Path

SOA = "@ SOA ns host 1 2h 1h 2w 300\n"
NS = "@ NS ns\nns A 192.0.2.1\n"
APEX = f"$TTL 600\n{SOA}{NS}"

_FILLERS = {
    "bytes": lambda count: "x" * count,
    "digits": lambda count: ("0aB1" * count)[:count],
    "bytes of base64": lambda count: base64.b64encode(bytes(range(count))).decode(),
}
#: Every type, in each of its spellings.
RECORDS = [
    re.sub(r"\{(\d+) (.+?)\}", lambda found: _FILLERS[found[2]](int(found[1])), line)
    for line in Path(__file__).with_name("record_forms.txt").read_text().splitlines()
]

#: What the zones include, by its path from their folder.
INCLUDED = {
    "hosts": "one A 192.0.2.11\n@ TXT top\n$ORIGIN inner\ntwo A 192.0.2.12\n",
    "plain": "one A 192.0.2.11",
    "with space": "one A 192.0.2.11\n",
    "ttl": "$TTL 77\none A 192.0.2.11\n",
    "blank": " TXT inherited\n",
    "apex": SOA + NS,
    "parts/beside": "$INCLUDE leaf\n",
    "parts/from-top": "$INCLUDE parts/leaf\n",
    "parts/leaf": "leaf A 192.0.2.13\n",
}

FILES = [
    *(
        APEX + body + "\n"
        for body in [
            "$GENERATE 1-3 h$ A 192.0.2.$",
            "$generate 0-20/7 h$ 1h IN A 192.0.2.${10}\n TXT after",
            "$GENERATE 9-11 h${-9,3}-${0,2,d} IN 5 CNAME ${0,4,x}.${240,0,X}.${0,3,o}",
            "$GENERATE 15-17 ${0,0,n}.a PTR ${4000,7,N}.${0,2,n}x.${0,1,n}.example.net.",
            "$GENERATE 0-1 t$ TXT ${-1}${-1,4}${-1,0,x}${+1}",
            '$GENERATE 1-2 m$ MX "$ mail$"',
            '$GENERATE 1-2 t$ TXT "two words$"',
            '$GENERATE 1-2 t$ TXT "\\"one string $\\" \\$ $$"',
            "$GENERATE 1-2 @ TXT $",
            "$GENERATE 1-2 d$.{origin}. NS ns$.example.net.",
            "$GENERATE 1-2 h$.example.net. A 192.0.2.$",
            "$GENERATE 10-11 v$ AAAA 2001:db8::${0,0,x} ; comment",
            '$GENERATE 1-2 g$ TYPE731 "\\# 1 0$"',
            "$GENERATE 2147483647-2147483647 h$ TXT $",
            "$ORIGIN a\n$ORIGIN b\nc CNAME @\n$ORIGIN @\nd CNAME e",
            "$ORIGIN .\nwww.{origin} CNAME example.net",
            "$ORIGIN Mixed.{origin}.\ns SVCB 1 target",
            "a TXT one\n$ORIGIN sub.{origin}.\n TXT two",
            "$INCLUDE hosts\nafter A 192.0.2.2",
            "$INCLUDE hosts sub\nafter A 192.0.2.2",
            "a TXT one\n$include plain sub.{origin}. ; comment\n TXT two",
            '$INCLUDE "with space"',
            "$INCLUDE ttl\nafter A 192.0.2.2",
            "a TXT one\n$INCLUDE blank",
            "$INCLUDE parts/beside",
            "$INCLUDE parts/from-top",
            "$DATE 20200101000000\na TXT one",
            "a 1W2d3H4m5S TXT one\nb IN 90m TXT one\nc 0 in txt one\nd 1m1h1m TXT one",
            "a 2147483647 TXT one",
            "a 2147483648 TXT one",
            "$TTL 4294967295\na TXT one",
            "a 9 TXT one\na 7 TXT two",
            "a 7 TXT one\na 9 TXT two",
            "a 9 TXT one\na 7 TXT two\na 9 TXT three",
            "a 7 TXT one\nb TXT one\na 9 TXT two",
            "a 9 TXT one\nb TXT one\na 7 TXT two\na 8 TXT three",
            "a 9 TXT one\nA 7 TXT two",
            "a 9 TXT one\n$GENERATE 1-2 b$ TXT $\n 7 TXT two",
            "a 9 TXT same\na 7 TXT same",
            "a MX 1 mail\nA MX 1 MAIL",
            "other.example.net. A 192.0.2.2\n TXT too\nb A 192.0.2.3",
            "IN A 192.0.2.2\nA A 192.0.2.3\n3600 A 192.0.2.4\nTXT TXT TXT",
            "* A 192.0.2.2\n\\042.w A 192.0.2.3\na.*.w A 192.0.2.4\n\\052 TXT four",
            '"two words" TXT one\n\\$a TXT one\na@b TXT one\na.@ TXT one',
            "café TXT one",
            "a TXT ( one ; (comment\n\n ( two ) three )",
            "a ( 5 IN\n TXT ) one",
            "a TXT(one) two;three",
            'a TXT ( "one\ntwo" )',
            'a TXT "one\\\ntwo"',
            '  \t\n ; comment\n;\na TXT one ; "unclosed\n\t\n',
            "sub NS ns.sub\nns.sub A 192.0.2.2\nsub TXT hidden\ndeep.sub NS ns",
            "@ SOA ns host 2 2h 1h 2w 300",
            "sub SOA ns host 2 2h 1h 2w 300",
            SOA,
        ]
    ),
    SOA + NS + "a 60 TXT one\nb TXT one\n",
    SOA.replace("SOA", "900 SOA") + NS + "a 60 TXT one\nb TXT one\n$TTL 5\nc TXT one\n",
    SOA.replace("SOA", "900 SOA") + NS + "$GENERATE 1-2 a$ 60 TXT $\nb TXT one\n",
    SOA.replace("300", "3600") + NS,
    SOA.replace("SOA", "900 SOA") + NS + "a.example.net. 9 TXT one\n 7 TXT two\nb TXT one\n",
    NS + SOA + "a 60 TXT one\nb TXT one\n",
    "$TTL 600\n" + NS + SOA.rstrip(),
    "$TTL 600\n$INCLUDE apex\n",
    "$ORIGIN .\n$TTL 600\n{origin} IN SOA ns.{origin}. host.example.net. (\n1 2 3 4 5 )\n"
    "\tNS ns.{origin}.\n$ORIGIN {origin}.\nns A 192.0.2.1\n",
    APEX.replace("\n", "\r\n") + "a TXT one\r\n",
]


def generated(seed):
    """Ordinary records, written in every way at once. Every other zone suits Knot too."""
    choices = random.Random(seed)
    pick, chance = choices.choice, lambda share: choices.random() < share
    for_bind = seed % 2

    def cased(word):
        return pick([str.upper, str.lower, str.title])(word)

    def ttl():
        return pick(["0", "60", "0300", "3600", "1h", "1H30m", "2d", "1w1s"])

    def name():
        label = cased(pick(["a", "b", "c.d", "_e._tcp", "*.f", "g\\.h", "\\105"]))
        return pick([label, label, label + ".{origin}.", "@"])

    def split(text, step):
        cuts = sorted(choices.sample(range(step, len(text), step), 3))
        return [text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]

    def data():
        blob = choices.randbytes(32)
        return pick(
            [
                ["A", f"192.0.2.{blob[0]}"],
                ["AAAA", f"2001:db8::{blob[0]:x}"],
                ["MX", str(blob[0]), name().replace("*", "m")],
                ["SRV", "1", "2", str(blob[0]), "host"],
                ["TXT", pick(['"a b;c"', "bare", '"\\"\\065"']), '"(x)"'],
                ["TLSA", "3", "1", "1", *split(cased(blob.hex()), 1 if for_bind else 2)],
                ["OPENPGPKEY", *split(base64.b64encode(blob).decode(), 1 if for_bind else 4)],
                ["HTTPS", "1", ".", *choices.sample(["alpn=h2", 'port="1"', "key99=x"], 2)],
                ["TYPE731", "\\#", "32", *split(blob.hex(), 2)],
            ]
        )

    def record():
        owner = pick([name(), name(), "", "out.example.net."])
        head = choices.sample([ttl(), cased("IN")], pick([0, 1, 2]))
        rtype, *words = data()
        if chance(0.4):
            words = ["(", *(word + pick(["", "\n", " ; note\n"]) for word in words), ")"]
        line = "".join(w + pick([" ", "\t", "  "]) for w in [owner, *head, cased(rtype), *words])
        return line + pick(["", "; note", "\n"])

    def directive():
        lines = [f"$TTL {ttl()}", "$ORIGIN {origin}.", "$ORIGIN s.{origin}.", "$INCLUDE plain"]
        if for_bind:
            modifier = f"${{{choices.randrange(300)},{choices.randrange(6)},{pick('doxXnN')}}}"
            span = f"{choices.randrange(5)}-{choices.randrange(5, 20)}{pick(['', '/3'])}"
            lines += [
                f"$GENERATE {span} g{modifier}x {pick(['', ttl()])} PTR h$.{modifier}x",
                "$ORIGIN r",
                "$INCLUDE hosts i",
            ]
        return pick(lines)

    start = pick([APEX, APEX, SOA + NS, SOA.replace("SOA", "1h SOA") + NS])
    return start + "".join((directive() if chance(0.2) else record()) + "\n" for _ in range(25))
