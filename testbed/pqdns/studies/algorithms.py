"""`pqdns algorithms`: the sizes, number, strength, standing and implementation of each."""

from typing import TYPE_CHECKING

from pqdns.algorithms import Algorithm, modelled_note
from pqdns.plan.zones import signer
from pqdns.plan.zones.signer import Progress, silent
from pqdns.report.rows import Table
from pqdns.report.tables import number
from pqdns.runs.records import Record
from pqdns.scenario.definitions import Definitions
from pqdns.studies.document import Document, Plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Options = Definitions


class Entry(Record):
    name: str
    number: int
    post_quantum: bool
    modelled: bool
    public_key_bytes: int
    signature_bytes: int
    #: NIST's category, as the designers claim it.
    security_level: int | None
    status: str
    #: `superseded`, `withdrawn` or `eliminated`, if it is.
    retired: str | None = None
    implementation: str


class Catalogue(Record):
    algorithms: list[Entry]


def measure(options: Options, _progress: Progress = silent) -> Catalogue:
    known = options.algorithms().values()
    signer.try_plugins(known)
    return Catalogue(algorithms=[_entry(algorithm) for algorithm in known])


def _entry(algorithm: Algorithm) -> Entry:
    return Entry.model_validate(algorithm, from_attributes=True)


def view(catalogue: Catalogue) -> Document:
    entries = catalogue.algorithms
    words = ["algorithm", "status", "implementation"]
    table = Table("Algorithms", [*words, "number", "NIST level", "key", "signature"], len(words))
    for entry in entries:
        level = number(entry.security_level, "d") if entry.post_quantum else "classical"
        sizes = (f"{size:,}" for size in (entry.public_key_bytes, entry.signature_bytes))
        name = entry.name + " *" * bool(entry.retired)
        table.add(name, entry.status, entry.implementation, str(entry.number), level, *sizes)
    table.notes += [
        "Those marked * are superseded, withdrawn or eliminated, and kept only for comparison.",
        "Sizes are bytes in the DNSKEY and the RRSIG. Levels are as the designers claim them.",
        "With Merkle tree ladders (-mtl), the size is a full signature's in a series of one. It "
        "grows by 16 bytes each time the series doubles, and by 32 for each further rung.",
        "Numbers from 100 up are not IANA's, and mean nothing outside pqdns.",
        modelled_note([entry.name for entry in entries if entry.modelled]),
    ]
    plot = Plot("Key and signature size of each algorithm", lambda: _sizes(entries))
    rows = [entry.model_dump() for entry in entries]
    return Document("Algorithms", [], [table, plot], rows)


def _sizes(entries: list[Entry]) -> "Figure":
    from pqdns.studies.dots import panels

    ordered = sorted(entries, key=lambda entry: entry.signature_bytes)
    return panels(
        [(entry.name, entry.modelled) for entry in ordered],
        {
            "signature, bytes": [(entry.signature_bytes, None) for entry in ordered],
            "public key, bytes": [(entry.public_key_bytes, None) for entry in ordered],
        },
    )
