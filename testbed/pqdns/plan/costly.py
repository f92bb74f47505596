"""The costly zones: children of the scenario's TLD, signed as its SLD is and on that server.

A resolver remembers a zone's keys, and that it was bogus. So each query gets a zone of its own,
but for random subdomains, which are all in one.
"""

import base64
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pqdns.plan.hierarchy import Hierarchy
from pqdns.plan.questions import Question
from pqdns.plan.zones import generated, names
from pqdns.plan.zones.cache import ZoneCache, validity
from pqdns.plan.zones.signed import denial_named
from pqdns.plan.zones.signer import Job, key_jobs
from pqdns.scenario.costly import Costly
from pqdns.scenario.settings import Settings
from pqdns.scenario.zones import OPT_OUT

#: The queries that have the resolver to themselves. One more goes before them, and is not counted.
ALONE = 10
NODE = "sld"
#: In the zone of random subdomains, so that most denials need records that are new to a resolver.
_HOSTS = 200
_MAX_MESSAGE = 65_535
#: As in the signer: every scheme reads these two bytes, and only after all its other work.
_CORRUPTED = slice(8, 10)


@dataclass(frozen=True)
class CostlyZones:
    costly: Costly
    settings: Settings
    hierarchy: Hierarchy
    cache: ZoneCache

    @cached_property
    def questions(self) -> list[Question]:
        """The one that is not counted, those that are asked alone, and then the rest."""
        numbers, tld = range(1 + ALONE + self.costly.queries), self.hierarchy.zones["tld"].origin
        if self.costly.kind == "random-subdomains":
            origin = names.under("pqdns-costly", tld)
            return [Question(names.under(f"r{n}", origin), "A", "NXDOMAIN") for n in numbers]
        return [Question(f"www.{names.under(f'pqdns-costly{n}', tld)}", "A") for n in numbers]

    @cached_property
    def origins(self) -> list[str]:
        return list(dict.fromkeys(names.parent(question.name) for question in self.questions))

    def why_too_large(self) -> str | None:
        """By the keys and signatures alone. The server is asked too, once it runs."""
        own = self.settings.algorithms()[self._key["algorithm"]]
        for what, count, size in [
            ("keys", self.costly.spare_keys, own.public_key_bytes),
            ("signatures", self.costly.bad_signatures, own.signature_bytes),
        ]:
            if count * size > _MAX_MESSAGE:
                return f"{count} {what} of {size:,} bytes are over 65,535; lower costly.count"
        return None

    def delegations(self, ttl: int) -> list[str]:
        lines = [f"{origin} {ttl} NS {self._name_server}" for origin in self.origins]
        jobs = [self._identity(origin) for origin in self.origins]
        results = self.cache.ask("keys-many", {"jobs": jobs})["results"]
        for origin, result in zip(self.origins, results, strict=True):
            lines += (f"{origin} {ttl} DS {key['ds']}" for key in result["keys"] if key["ds"])
        return lines

    def sign(self) -> Path:
        """The folder of the zones, as they are before their answers are spoilt."""
        # Opt-out keeps a resolver from denying one name by what it learnt from another.
        absent = self.costly.kind == "random-subdomains"
        denial = denial_named(OPT_OUT if absent else "nsec")
        hosts = ["www", *(f"host{n}" for n in range(_HOSTS * absent))]
        shared = denial.job() | validity() | {"spareKeys": self._spare["keys"], "threads": 1}

        def job(number: int) -> Job:
            origin = self.origins[number]
            lines = [
                *generated.apex(origin, [self._name_server]),
                *(f"{h} A 192.0.2.1" for h in hosts),
            ]
            return self._identity(origin) | shared | {"add": "\n".join(lines) + "\n"}

        return self.cache.write_many(len(self.origins), job)

    def write(self, folder: Path) -> dict[str, str]:
        """Gives each origin's file, within the folder."""
        signed, files = self.sign(), {}
        for number, origin in enumerate(self.origins):
            files[origin] = f"costly{number}.zone"
            lines = (signed / f"{number}.zone").read_text().splitlines()
            if self.costly.bad_signatures:
                own = [line for line in lines if line.split()[3:5] == ["RRSIG", "A"]]
                lines = [line for line in lines if line not in own] + self._spoilt(own[0])
            (folder / files[origin]).write_text("\n".join(lines) + "\n")
        return files

    def _spoilt(self, rrsig: str) -> list[str]:
        """None is good, or the resolver might stop at that one."""
        *head, tag, signer, text = rrsig.split()
        tag = str(self._spare["firstTag"]) if self.costly.kind == "key-tags" else tag
        signature, lines = bytearray(base64.b64decode(text)), []
        good = int.from_bytes(signature[_CORRUPTED])
        for number in range(1, self.costly.bad_signatures + 1):
            signature[_CORRUPTED] = (good ^ number).to_bytes(2)
            lines.append(" ".join([*head, tag, signer, base64.b64encode(signature).decode()]))
        return lines

    @cached_property
    def _name_server(self) -> str:
        return next(name for name, at in self.hierarchy.servers["sld"].items() if at == NODE)

    @cached_property
    def _keys(self) -> list[Job]:
        settings = self.settings
        return key_jobs(settings.keyset("sld"), settings.numbers(), settings.algorithms())

    @cached_property
    def _key(self) -> Job:
        """The first that signs data, which the extra keys and the bad signatures are like."""
        return next(key for key in self._keys if key["signs"] and key["role"] != "ksk")

    @cached_property
    def _spare(self) -> Job:
        job = {"origin": names.ROOT, "seed": self.settings.seed, "key": self._key | {"role": "zsk"}}
        same = self.costly.kind == "key-tags"
        return self.cache.ask(
            "spare-keys", job | {"count": self.costly.spare_keys, "sameTag": same}
        )

    def _identity(self, origin: str) -> Job:
        return {"origin": origin, "seed": self.settings.seed, "keys": self._keys}
