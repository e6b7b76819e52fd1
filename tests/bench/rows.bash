# The rows of `make bench`:
#
#   row NAME TARGET UNIT 'MEASURE' 'BASELINE'
#
# MEASURE and BASELINE are commands that print one number (measures.bash has them), or BASELINE is
# itself a number. TARGET bounds their ratio: ..3 or 0.4.. or 0.9..1.1, or .. for none.

# The direct path against bare sockets.
row latency ..3 us 'latency ib_send_lat 20000' 'bare latency'
row bandwidth 0.4.. Gb/s 'bandwidth ib_write_bw 20000' 'bare bandwidth'
row one-core-latency ..10 us 'one_core latency ib_send_lat 5000' 'one_core bare latency'

# A simulated link against what was asked of it.
row delay-2ms 0.9..1.1 us 'latency ib_send_lat 200 --delay 2ms' 2000
row delay-100us 1..1.6 us 'latency ib_send_lat 2000 --delay 100us' 100
row rate-500mbps 0.9..1.1 Gb/s 'bandwidth ib_write_bw 1000 --rate 500Mbps' 0.5
row loss-at-1gbps 0.8.. Gb/s 'bandwidth ib_write_bw 2000 --rate 1Gbps --loss 1%' 1
