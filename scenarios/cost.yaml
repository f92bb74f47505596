name: cost
description: What do large answers cost the resolver and the servers, in CPU, memory and connections?
rounds: 3
# Every domain is as popular as the next, so that nearly every query is a first visit.
network: {delay: 5ms, client: {delay: 0}}
zones: {servers: 200}
workload:
  traffic: builtin:zipf
  generated: {domains: 4000, exponent: 0, rate: 150, duration: 2s}
matrix:
  algorithm: [ml-dsa-44]
  transport: [native, tcp-fresh, tcp-first, tcp-fast-open, dot, doq, arrf, qbf, turbodns]
include:
  - {algorithm: ecdsa-p256, transport: native}
