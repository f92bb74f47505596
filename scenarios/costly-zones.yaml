name: costly-zones
description: What can one query for a costly zone take of each resolver, and what do its other clients feel?
rounds: 1
network: {delay: 2ms, client: {delay: 0}}
# The workload only shows that the cell is sound. The figures are those of the costly queries.
workload: {queries: 2}
# An answer has room for 26 signatures of ML-DSA-44.
costly: {count: 20, rate: 50, duration: 1s}
matrix:
  costly.kind: [ordinary, signatures, key-tags, keys, random-subdomains]
  resolver.software: [knot, bind, unbound, powerdns]
  algorithm: [ecdsa-p256, ml-dsa-44]
