#!/bin/sh
# The runtime is the instance's number times that of -speed, the only parameter.
echo "Result for SMAC: SAT, $((${1#i} * $7))e-3, 0, 0, $5"
