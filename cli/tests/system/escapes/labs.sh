#!/bin/sh
# labs.sh 'LAB FLAGS' 'WAYS TO LEAVE OUT' STEP...: runs each step in a lab of its own, on the network of its name.
# Each leaves STEP.h2 and STEP.h3, which list what those hosts received, and STEP.log.
set -eu
on() { host=$1 && shift && paddlebench exec "$host" -- "$@"; }
has() { case " $LEFT_OUT " in *" $1 "*) return 1 ;; esac }
listen() {
    for host in h2 h3; do
        : >"$STEP.$host"
        on $host python3 traffic.py receive >"$STEP.$host" &
    done
    until [ -s "$STEP.h2" ] && [ -s "$STEP.h3" ]; do sleep 0.1; done
}
# Stands for a CNI plugin or a tool of the user's that takes the packets first.
pass_first() { on "$1" tc filter add dev eth0 "$2" prio 1 protocol ip u32 match u32 0 0 classid 1:1; }

ways() {
    # shellcheck disable=SC2154 # The lab sets it.
    prefix=${PADDLEBENCH_ADDR_h1%.*}
    for number in 1 2 3; do
        on h$number ip address add "$prefix.20$number/32" dev eth0
        on h$number ip link set eth0 mtu 1280
        if has ipv6; then
            on h$number sysctl -qw net.ipv6.conf.eth0.disable_ipv6=0
            on h$number ip address add 2001:db8::$number/64 dev eth0 nodad
        fi
    done
    on h2 sh -c 'grep -q 1 /proc/sys/net/ipv4/ip_forward || sysctl -qw net.ipv4.ip_forward=1'
    on h1 ip route add 198.51.100.0/24 via "$prefix.202"
    on h2 ip route add 198.51.100.3 via "$prefix.203"
    on h3 ip address add 198.51.100.3/32 dev eth0
    if has nat; then
        on h2 nft "add table nat
            add chain nat in { type nat hook prerouting priority 0; }
            add chain nat out { type nat hook postrouting priority 0; }
            add rule nat in ip daddr 198.51.100.9 dnat to $prefix.203
            add rule nat out ip daddr $prefix.203 masquerade"
    fi
    listen
    # shellcheck disable=SC2086 # Each is an argument.
    on h1 python3 traffic.py send $LEFT_OUT
}
one_cut_off() { ways; }
lossy_path() { listen && on h1 python3 traffic.py send_batches; }
lossy_uplink() { lossy_path; }
far() { on h1 python3 traffic.py connect >retransmissions; }
raw_frames() { on h1 python3 traffic.py send_raw; }
egress_filter() { pass_first h1 egress && lossy_path; }
ingress_filter() { pass_first h2 ingress && lossy_path; }

if [ $# = 0 ]; then
    $STEP
else
    flags=$1
    export LEFT_OUT="$2" STEP
    shift 2
    for STEP in "$@"; do
        status=0
        # shellcheck disable=SC2086
        paddlebench lab s.yaml --network "$STEP" $flags -- sh labs.sh 2>"$STEP.log" || status=$?
        case $STEP/$status in
        raw_frames/[04] | *_filter/4) ;;
        *_filter/* | */[!0]*) cat "$STEP.log" && exit 1 ;;
        esac
    done
fi
