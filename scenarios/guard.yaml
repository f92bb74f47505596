name: guard
description: What does it cost that a sidecar sends an unproved source at most three times its bytes?
network: {delay: 10ms}
workload: {queries: 10}
matrix:
  workload.cache: [primed, cold]
  algorithm: [ecdsa-p256, ml-dsa-44]
  transport: [tcp-fresh, udp, arrf, qbf, turbodns]
  sidecar.guard: [false, true]
