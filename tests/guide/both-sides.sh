#!/bin/sh
# both-sides.sh PROGRAM: inside a run, its server on h1 and its client on h2.
set -e
"$1" &
rocefab wait h1
rocefab exec h2 -- "$1" h1
wait $!
