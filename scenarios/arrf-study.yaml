name: arrf-study
description: >-
  Does ARRF beat a TCP retry? Goertzen's study in full: three post-quantum algorithms over TCP, one
  large datagram, and ARRF at four message sizes, with RSA and ECDSA beside them, on four networks.
zones: {answers: full}
# The thesis's prototype answered any source in full, with no DNS cookies.
sidecar: {guard: false}
workload: {queries: 20}
matrix:
  link:
    slow: {network.delay: 10ms, network.bandwidth: 128kB/s}
    near: {network.delay: 10ms, network.bandwidth: 50MB/s}
    far: {network.delay: 100ms, network.bandwidth: 50MB/s}
    ideal: {}
  algorithm: [rsa-2048, ecdsa-p256, falcon-512, dilithium2, sphincs-sha2-128s]
  transport: [tcp-fresh, udp, arrf-sequential, arrf]
  maxUdpSize: [1232, 65535, 512, 256]
exclude:
  - {algorithm: [rsa-2048, ecdsa-p256], transport: [udp, arrf-sequential, arrf]}
  - {transport: [tcp-fresh, udp], maxUdpSize: [65535, 512, 256]}

published:
  source: Goertzen, "Enabling Post-Quantum Signatures in DNSSEC" (2022), tables 4.2 to 4.5
  figures:
    - {cell: {link: slow, algorithm: falcon-512, transport: tcp-fresh}, meanMs: 107.3}
    - {cell: {link: slow, algorithm: falcon-512, transport: udp}, meanMs: 61.5}
    - {cell: {link: slow, algorithm: falcon-512, transport: arrf-sequential, maxUdpSize: 1232}, meanMs: 84.4}
    - {cell: {link: slow, algorithm: falcon-512, transport: arrf, maxUdpSize: 1232}, meanMs: 84.7}
    - {cell: {link: slow, algorithm: dilithium2, transport: tcp-fresh}, meanMs: 147.9}
    - {cell: {link: slow, algorithm: dilithium2, transport: udp}, meanMs: 102.0}
    - {cell: {link: slow, algorithm: dilithium2, transport: arrf-sequential, maxUdpSize: 1232}, meanMs: 231.7}
    - {cell: {link: slow, algorithm: dilithium2, transport: arrf, maxUdpSize: 1232}, meanMs: 127.9}
    - {cell: {link: slow, algorithm: sphincs-sha2-128s, transport: tcp-fresh}, meanMs: 275.4}
    - {cell: {link: slow, algorithm: sphincs-sha2-128s, transport: udp}, meanMs: 229.4}
    - {cell: {link: slow, algorithm: sphincs-sha2-128s, transport: arrf-sequential, maxUdpSize: 1232}, meanMs: 635.1}
    - {cell: {link: slow, algorithm: sphincs-sha2-128s, transport: arrf, maxUdpSize: 1232}, meanMs: 262.9}
    - {cell: {link: slow, algorithm: rsa-2048, transport: tcp-fresh}, meanMs: 52.2}
    - {cell: {link: slow, algorithm: ecdsa-p256, transport: tcp-fresh}, meanMs: 47.8}
    - {cell: {link: near, algorithm: falcon-512, transport: tcp-fresh}, meanMs: 82.1}
    - {cell: {link: near, algorithm: falcon-512, transport: udp}, meanMs: 40.6}
    - {cell: {link: near, algorithm: falcon-512, transport: arrf-sequential, maxUdpSize: 1232}, meanMs: 62.1}
    - {cell: {link: near, algorithm: falcon-512, transport: arrf, maxUdpSize: 1232}, meanMs: 62.0}
    - {cell: {link: near, algorithm: dilithium2, transport: tcp-fresh}, meanMs: 82.2}
    - {cell: {link: near, algorithm: dilithium2, transport: udp}, meanMs: 40.8}
    - {cell: {link: near, algorithm: dilithium2, transport: arrf-sequential, maxUdpSize: 1232}, meanMs: 162.9}
    - {cell: {link: near, algorithm: dilithium2, transport: arrf, maxUdpSize: 1232}, meanMs: 62.5}
    - cell: {link: near, algorithm: sphincs-sha2-128s, transport: tcp-fresh}
      meanMs: 82.6
      note: 24 kB is past TCP's initial window, which costs one more round trip than the thesis measured
    - {cell: {link: near, algorithm: sphincs-sha2-128s, transport: udp}, meanMs: 41.2}
    - {cell: {link: near, algorithm: sphincs-sha2-128s, transport: arrf-sequential, maxUdpSize: 1232}, meanMs: 424.7}
    - {cell: {link: near, algorithm: sphincs-sha2-128s, transport: arrf, maxUdpSize: 1232}, meanMs: 63.5}
    - {cell: {link: near, algorithm: rsa-2048, transport: tcp-fresh}, meanMs: 41.5}
    - cell: {link: near, algorithm: ecdsa-p256, transport: tcp-fresh}
      meanMs: 41.5
      note: from the author's raw logs; the thesis prints 47.49
    - {cell: {link: far, algorithm: falcon-512, transport: tcp-fresh}, meanMs: 802.1}
    - {cell: {link: far, algorithm: falcon-512, transport: udp}, meanMs: 401.6}
    - {cell: {link: far, algorithm: falcon-512, transport: arrf-sequential, maxUdpSize: 1232}, meanMs: 601.1}
    - {cell: {link: far, algorithm: falcon-512, transport: arrf, maxUdpSize: 1232}, meanMs: 601.1}
    - {cell: {link: far, algorithm: dilithium2, transport: tcp-fresh}, meanMs: 802.4}
    - {cell: {link: far, algorithm: dilithium2, transport: udp}, meanMs: 401.5}
    - {cell: {link: far, algorithm: dilithium2, transport: arrf-sequential, maxUdpSize: 1232}, meanMs: 1604.0}
    - {cell: {link: far, algorithm: dilithium2, transport: arrf, maxUdpSize: 1232}, meanMs: 601.7}
    - cell: {link: far, algorithm: sphincs-sha2-128s, transport: tcp-fresh}
      meanMs: 802.5
      note: 24 kB is past TCP's initial window, which costs one more round trip than the thesis measured
    - {cell: {link: far, algorithm: sphincs-sha2-128s, transport: udp}, meanMs: 401.9}
    - {cell: {link: far, algorithm: sphincs-sha2-128s, transport: arrf-sequential, maxUdpSize: 1232}, meanMs: 4207.0}
    - {cell: {link: far, algorithm: sphincs-sha2-128s, transport: arrf, maxUdpSize: 1232}, meanMs: 602.4}
    - {cell: {link: far, algorithm: rsa-2048, transport: tcp-fresh}, meanMs: 401.3}
    - {cell: {link: far, algorithm: ecdsa-p256, transport: tcp-fresh}, meanMs: 401.2}
    - {cell: {link: near, algorithm: falcon-512, transport: tcp-fresh}, bytesPerQuery: 3112}
    - {cell: {link: near, algorithm: falcon-512, transport: arrf, maxUdpSize: 1232}, bytesPerQuery: 2557}
    - {cell: {link: near, algorithm: dilithium2, transport: tcp-fresh}, bytesPerQuery: 8623}
    - {cell: {link: near, algorithm: dilithium2, transport: arrf, maxUdpSize: 1232}, bytesPerQuery: 8367}
    - {cell: {link: near, algorithm: sphincs-sha2-128s, transport: tcp-fresh}, bytesPerQuery: 26073}
    - {cell: {link: near, algorithm: sphincs-sha2-128s, transport: arrf, maxUdpSize: 1232}, bytesPerQuery: 26140}
