# 1,024 hosts, with an incast and a bad cable.
defaults:
  link: {rate: 100Gbps, delay: 1us}
  switch: {buffer: 2MB, pfc: true, ecn: true}
generate:
  fat_tree: {k: 16}
links:
  - {endpoints: [edge1, agg2], loss: 1%}
flows:
  - {pattern: permutation, size: 100KB, timeout: 6}
  - {pattern: incast, from: h100..h131, to: h1, size: 200KB, timeout: 8}
