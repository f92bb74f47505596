name: streams
description: Does ARRF or TurboDNS still beat well-run TCP, and what do TLS and QUIC add?
rounds: 2
algorithm: ml-dsa-44
network: {client: {delay: 0}}
matrix:
  case:
    warm: {network.delay: 10ms, workload.queries: 30}
    cold: {network.delay: 10ms, workload.queries: 10, workload.cache: cold}
    loss: {network.delay: 10ms, workload.queries: 200, network.loss: 2%}
    population:
      workload.traffic: builtin:zipf
      workload.generated: {domains: 5000, rate: 60, duration: 25s}
  transport:
    - native
    - tcp-fresh
    - tcp-hint
    - tcp-first
    - tcp-fast-open
    - dot
    - doq
    - udp
    - arrf
    - arrf-sequential
    - qbf
    - turbodns
