"""Writes pellets, for tests of what replays them."""

from pqdns.traffic import pellet


def pellet_file(folder, names, rate=200, clients=5, dnssec_ok=False):
    queries = (pellet.Planned(n / rate, n % clients, name) for n, name in enumerate(names))
    return pellet.write(folder / "pellet.pcap", queries, dnssec_ok=dnssec_ok)
