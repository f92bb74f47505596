name: turbodns-study
description: >-
  Can a TCP handshake carried inside the query hide the cost of large answers? Rawat and Jhanwar's
  set-up, at NIST levels I and V. Their scripts give tc "mbps", which is megabytes a second.
zones: {answers: full}
# The papers' protocols have no DNS cookies. TurboDNS's own cookie stays.
sidecar: {guard: false}
workload: {queries: 20}
matrix:
  link:
    near: {network.delay: 10ms, network.bandwidth: 100MB/s}
    far: {network.delay: 100ms, network.bandwidth: 1MB/s}
  algorithm:
    - ecdsa-p256
    - rsa-2048
    - falcon-512
    - dilithium2
    - sphincs-sha2-128s
    - falcon-1024
    - dilithium5
  transport: [tcp-fresh, arrf, qbf, turbodns]

published:
  source: Rawat and Jhanwar's TurboDNS and QBF papers (round trips follow from the text)
  figures:
    - {cell: {algorithm: [ecdsa-p256, rsa-2048]}, roundTrips: 1}
    - {cell: {algorithm: [falcon-512, falcon-1024, dilithium2], transport: [turbodns, qbf]}, roundTrips: 1}
    - {cell: {algorithm: [falcon-512, falcon-1024, dilithium2], transport: arrf}, roundTrips: 2}
    - {cell: {algorithm: [falcon-512, falcon-1024, dilithium2], transport: tcp-fresh}, roundTrips: 3}
    - {cell: {algorithm: [sphincs-sha2-128s, dilithium5], transport: qbf}, roundTrips: 1}
    - {cell: {algorithm: [sphincs-sha2-128s, dilithium5], transport: [turbodns, arrf]}, roundTrips: 2}
    - {cell: {algorithm: [sphincs-sha2-128s, dilithium5], transport: tcp-fresh}, roundTrips: 4}
    - {cell: {link: near, algorithm: falcon-512, transport: qbf}, meanMs: 43}
    - {cell: {link: near, algorithm: falcon-512, transport: arrf}, meanMs: 63}
    - {cell: {link: near, algorithm: falcon-512, transport: tcp-fresh}, meanMs: 83}
