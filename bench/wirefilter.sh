#!/usr/bin/env bash
# Runs an irtt client across wirefilter, with 20 ms each way. Start it in namespaces of its own.
set -euo pipefail
export PATH="$PATH:/usr/sbin:/sbin"
mount -t tmpfs none /run
ip netns add far
ip tuntap add near mode tap
ip -n far tuntap add far mode tap
dpipe vde_plug tap://near = wirefilter -d 20 = ip netns exec far vde_plug tap://far >/dev/null 2>&1 &
ip address add 192.0.2.1/24 dev near
ip link set near up
ip -n far address add 192.0.2.2/24 dev far
ip -n far link set far up
ip netns exec far irtt server -i 0 -b 192.0.2.2 >/dev/null &
sleep 0.5
"$@" 192.0.2.2
