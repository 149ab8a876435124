#!/bin/sh
# The runtime is the instance's number times -speed, plus -width, in milliseconds.
echo "Result for SMAC: SAT, $((${1#i} * $7 + $9))e-3, 0, 0, $5"
