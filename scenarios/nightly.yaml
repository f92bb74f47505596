# Round trips and timers show on the 20 ms links, and slower code on those with no delay. There is
# no loss, because every round of ci/nightly has the same seed and would lose the same packets.
name: nightly
description: Has any transport become slower, larger or less reliable?
rounds: 10
zones: {answers: full}
matrix:
  algorithm: [ml-dsa-44]
  transport: [tcp-reuse, tcp-fresh, arrf, qbf, turbodns]
  link:
    # Round trips and timers show here.
    far: {network.delay: 20ms, workload.queries: 10}
    # With no delay, a query's time is all processing, so slower code shows.
    near: {network.delay: 0, workload.queries: 100}
exclude: [{link: near, transport: tcp-fresh}]
include: [{algorithm: ecdsa-p256, transport: tcp-reuse, link: far}]
