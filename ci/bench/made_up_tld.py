"""Prints a made-up TLD of so many delegations. `builtin:tld` is the one of 400."""

import random
import sys
from collections.abc import Iterator

SIGNED_SHARE = 0.3


def lines(delegations: int) -> Iterator[str]:
    chance, seen = random.Random(7), set[str]()
    yield f"; A made-up TLD of {delegations} delegations. About {SIGNED_SHARE:.0%} have a DS."
    yield from ("$ORIGIN test.", "$TTL 1h", "@ SOA a.nic hostmaster.nic 1 2h 1h 2w 15m")
    for n, letter in enumerate("abcd", 1):
        host = f"{letter}.nic"
        yield from (f"@ NS {host}", f"{host} A 192.0.2.{n}", f"{host} AAAA 2001:db8::{n}")
    while len(seen) < delegations:
        syllables = range(chance.randint(3, 6))
        name = "".join(
            chance.choice("bcdfghklmnprstvz") + chance.choice("aeiou") for _ in syllables
        )
        if name in seen:
            continue
        seen.add(name)
        provider = int(chance.paretovariate(1)) % 50
        yield from (f"{name} NS ns{n}.host{provider}.example." for n in (1, 2))
        if chance.random() < SIGNED_SHARE:
            yield f"{name} DS {chance.randrange(65536)} 13 2 {chance.getrandbits(256):064x}"


if __name__ == "__main__":
    print(*lines(int(sys.argv[1])), sep="\n")
