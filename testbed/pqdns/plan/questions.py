"""Which names the probe asks for, and what to evict so that each misses the cache."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count, islice

from pqdns.errors import InputError
from pqdns.plan.hierarchy import CHILD, Hierarchy
from pqdns.plan.zones import names
from pqdns.plan.zones.outline import Outline
from pqdns.scenario.settings import Settings
from pqdns.scenario.zones import Key, Level
from pqdns.software import RESOLVERS

#: How many names are made up for `nxdomain` and `wildcard`.
INVENTED = 4
#: No resolver follows a longer chain.
MAX_CNAMES = max(driver.longest_chain for driver in RESOLVERS.values())

#: Types that keep a zone working, and that its users seldom ask for.
_ZONES_OWN = ("SOA", "NS", "DNSKEY", "DS")

RRset = tuple[str, str]


@dataclass(frozen=True)
class Question:
    name: str
    type: str
    rcode: str = "NOERROR"
    #: The cached RRsets from which the resolver could answer it.
    evict: tuple[RRset, ...] = ()
    #: Whose server answers it, if the probe asks it.
    level: Level = "sld"
    #: An NSEC3 record with opt-out denies it, so even a secure zone's answer has no AD.
    opted_out: bool = False


def questions(settings: Settings, hierarchy: Hierarchy) -> list[Question]:
    workload = settings.workload
    if workload.replays:
        origin = hierarchy.zones["sld"].origin
        return [Question(origin, "SOA", evict=((origin, "SOA"),))]
    if level := settings.unasked_parent():
        raise InputError(
            f"workload.zone: a primed probe asks one server, and this scenario describes both "
            f"zones.{level}.file and a generated zone below it; set workload.zone to {level} to "
            "measure your zone, or to sld"
        )
    if workload.qtype:
        return _of_type(settings, hierarchy, workload.qtype)
    # The answer to DS has a referral's signed records. Not every parent has a signed child.
    for qtype in ("DS", "A"):
        with suppress(InputError):
            return _of_type(settings, hierarchy, qtype)
    return _of_type(settings, hierarchy, "SOA")


def _of_type(settings: Settings, hierarchy: Hierarchy, qtype: str) -> list[Question]:
    workload = settings.workload
    level = workload.zone or "sld"
    zone = _as_signed(hierarchy.zones[level], settings.keyset(level))
    choose = {
        "existing": _existing,
        "nodata": _nodata,
        "nxdomain": _nxdomain,
        "wildcard": _wildcard,
    }[workload.names]
    if workload.zone and qtype == "DS":
        choose = {"existing": _signed_children, "nodata": _unsigned_children}.get(
            workload.names, choose
        )
    # Evicting a name server's address would undo the priming.
    kept = {(name, t) for lv in hierarchy.servers.values() for name in lv for t in ("A", "AAAA")}
    below = hierarchy.zones[CHILD[level]].origin if level in CHILD else None
    unproved = choose in (_nxdomain, _wildcard, _unsigned_children)
    drivers = (settings.resolver_driver(), settings.server_driver(level))
    longest = min(driver.longest_chain or MAX_CNAMES for driver in drivers)
    usable = (
        replace(
            question,
            # A DS record lives in the parent zone.
            level="tld" if question.evict == ((zone.origin, "DS"),) else level,
            opted_out=unproved and hierarchy.denials[level].opt_out,
        )
        for question in choose(zone, qtype)
        if kept.isdisjoint(question.evict)
        and not (below and names.is_within(question.name, below))
        and sum(kind == "CNAME" for _, kind in question.evict) < longest
    )
    found = list(islice(usable, workload.queries))
    if not found and choose in (_signed_children, _unsigned_children):
        having = "with" if choose is _signed_children else "without"
        raise InputError(
            f"workload.names: {zone.origin} has no delegation {having} a DS record, "
            f"so no `{workload.names}` answers for type DS; choose other names"
        )
    if not found:
        held = Counter(t for o in zone.owners.values() if o.authoritative for t in o.types)
        lack = (
            f"{zone.origin} has no names that give `{workload.names}` answers "
            f"for type {qtype}; its types are {', '.join(sorted(held))}"
        )
        if workload.names != "existing":
            raise InputError(f"workload.names: {lack}. Choose other names, or another type")
        others = (t for t, _ in held.most_common() if t not in {*_ZONES_OWN, qtype})
        raise InputError(f"workload.qtype: {lack}. Set it to {next(others, 'SOA')}")
    return found


def leads_nowhere(hierarchy: Hierarchy, name: str, qtype: str) -> bool:
    """Whether the SLD sends a resolver on to a child of its own, which no node serves."""
    zone = hierarchy.zones["sld"]
    for _ in range(MAX_CNAMES):
        if name == zone.origin or not names.is_within(name, zone.origin):
            break
        if zone.cut_above(names.parent(name) if qtype == "DS" else name):
            return True
        if qtype == "CNAME" or not (owner := zone.owners.get(name)) or owner.target is None:
            break
        name = owner.target
    return False


def delegations(zone: Outline) -> Iterator[str]:
    for name, owner in zone.owners.items():
        if owner.name_servers and name != zone.origin and not zone.cut_above(names.parent(name)):
            yield name


def _signed_children(zone: Outline, qtype: str) -> Iterator[Question]:
    for name in delegations(zone):
        if qtype in zone.owners[name].types:
            yield Question(name, qtype, evict=((name, qtype),))


def _unsigned_children(zone: Outline, qtype: str) -> Iterator[Question]:
    for name in delegations(zone):
        if qtype not in zone.owners[name].types:
            yield _denied(zone, name, qtype, "NOERROR")


def _as_signed(zone: Outline, keyset: list[Key]) -> Outline:
    added = ["DNSKEY"] * bool(keyset) + ["DS"] * any(key.has_ds for key in keyset)
    apex = zone.owners[zone.origin]
    signed = replace(apex, types=apex.types + added)
    return replace(zone, owners=zone.owners | {zone.origin: signed})


def _plain_names(zone: Outline) -> Iterator[str]:
    return (n for n, owner in zone.owners.items() if owner.authoritative and n[:2] != "*.")


def _chain(zone: Outline, name: str, qtype: str) -> tuple[RRset, ...]:
    """The RRsets that answer for `name`: none if its CNAMEs leave the zone or lead nowhere."""
    chain: list[RRset] = []
    while len(chain) < MAX_CNAMES and (owner := zone.owners.get(name)) and owner.authoritative:
        if qtype in owner.types:
            return (*chain, (name, qtype))
        if owner.target is None:
            break
        chain.append((name, "CNAME"))
        name = owner.target
    return ()


def _existing(zone: Outline, qtype: str) -> Iterator[Question]:
    for name in _plain_names(zone):
        if chain := _chain(zone, name, qtype):
            yield Question(name, qtype, evict=chain)


def _denied(zone: Outline, name: str, qtype: str, rcode: str) -> Question:
    # Without the SOA, the resolver cannot make up a denial from the NSEC records that it holds.
    return Question(name, qtype, rcode, ((name, qtype), (zone.origin, "SOA")))


def _nodata(zone: Outline, qtype: str) -> Iterator[Question]:
    for name in _plain_names(zone):
        owner, asks_the_parent = zone.owners[name], (name, qtype) == (zone.origin, "DS")
        if owner.target is None and qtype not in owner.types and not asks_the_parent:
            yield _denied(zone, name, qtype, "NOERROR")


def _invented(zone: Outline, parent: str) -> Iterator[str]:
    """Names just below `parent` that the zone has nothing at or under."""
    labels = (names.under(f"other{n}", parent) for n in count(1))
    free = (n for n in labels if not any(names.is_within(owner, n) for owner in zone.owners))
    return islice(free, INVENTED)


def _nxdomain(zone: Outline, qtype: str) -> Iterator[Question]:
    if names.under("*", zone.origin) not in zone.owners:
        for name in _invented(zone, zone.origin):
            yield _denied(zone, name, qtype, "NXDOMAIN")


def _wildcard(zone: Outline, qtype: str) -> Iterator[Question]:
    wildcards = (name for name in zone.owners if name[:2] == "*." and _chain(zone, name, qtype))
    for wildcard in islice(wildcards, INVENTED):
        chain = _chain(zone, wildcard, qtype)
        for name in _invented(zone, names.parent(wildcard)):
            yield Question(name, qtype, evict=((name, chain[0][1]), *chain))
