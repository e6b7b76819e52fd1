# Two paths between the leaves, so that either spine can be cut off at any time.
defaults:
  link: {rate: 10Gbps, delay: 5us, loss: 0.05%}
cm: {packet_lifetime: 10, response_timeout: 17}
hosts: [h1, h2, h3]
switches: [leaf1, leaf2, spine1, spine2]
links:
  - endpoints: [h1, leaf1]
  - endpoints: [h2, leaf2]
  - endpoints: [h3, leaf2]
  - endpoints: [leaf1, spine1]
  - endpoints: [leaf1, spine2]
  - endpoints: [leaf2, spine1]
  - endpoints: [leaf2, spine2]
