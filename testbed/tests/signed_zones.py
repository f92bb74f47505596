"""Zones as another signer leaves them."""

import subprocess

from harness import zone_file


def signed_by_bind(folder, origin, records, keys, *flags):
    """Each key is dnssec-keygen's flags for it. `flags` are dnssec-signzone's."""

    def call(*command):
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    name = zone_file(folder, origin, *records, name="unsigned")
    for key in keys:
        call("dnssec-keygen", *key.split(), origin)
    call("dnssec-signzone", "-S", "-o", origin, "-f", "signed", *flags, name)
    return folder / "signed"


def delegations(count, with_ds):
    """Of `d0`, `d1` and so on, of which `with_ds` in every ten have a DS."""
    records = [f"d{n} NS ns.provider.invalid." for n in range(count)]
    return records + [f"d{n} DS 1 13 2 {'00' * 32}" for n in range(count) if n % 10 < with_ds]
