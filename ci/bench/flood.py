"""usage: flood.py RATE ADDRESSES

For link.py: sends a second's packets to so many addresses in a shuffled order, and prints how long
that took.
"""

import ipaddress
import random
import socket
import sys
import time
from itertools import cycle

PREFIX = ipaddress.ip_network("198.19.0.0/16")
SINK_PORT = 5302
PAYLOAD = 1200
UDP_SEGMENT = 103
SEGMENTS = 10


def flood(rate: int, addresses: int) -> float:
    targets = [(str(PREFIX[n + 1]), SINK_PORT) for n in range(addresses)]
    random.Random(1).shuffle(targets)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        # Python alone is too slow a sender. The emulator still gets each packet by itself.
        sender.setsockopt(socket.IPPROTO_UDP, UDP_SEGMENT, PAYLOAD)
        data, start = bytes(PAYLOAD * SEGMENTS), time.monotonic()
        for sent, target in zip(range(SEGMENTS, rate + 1, SEGMENTS), cycle(targets)):
            if (ahead := start + sent / rate - time.monotonic()) > 0:
                time.sleep(ahead)
            sender.sendto(data, target)
        return time.monotonic() - start


if __name__ == "__main__":
    print(flood(*map(int, sys.argv[1:])))
