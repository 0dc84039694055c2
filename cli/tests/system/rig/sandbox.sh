#!/usr/bin/env bash
# A small internet inside the namespaces that this script runs in: a router, and machines that
# each have their own network, clock, files and sshd. Machine N is at 192.0.2.N, and ssh knows
# it as vmN. As on EC2, that address is a 1:1 NAT's, and its interface has only 10.0.N.5.
# The user `guest` is not root.
set -eu
export PATH="$PATH:/usr/sbin:/sbin"
test_dir=$PWD
chmod 755 .

mount -t tmpfs none /run
mkdir -p /run/sshd /run/etc/sudoers.d
cp /etc/passwd /etc/group /run/etc
sed -i 's|^\(root:.*:\)[^:]*:[^:]*$|\1/run/home/root:/bin/bash|' /run/etc/passwd
echo 'guest:x:4242:4242::/run/home/guest:/bin/bash' >>/run/etc/passwd
echo 'guest:x:4242:' >>/run/etc/group
printf '%s:*:20000:0:99999:7:::\n' root guest >/run/etc/shadow
printf 'Defaults !fqdn\nroot ALL=(ALL) ALL\n@includedir /etc/sudoers.d\n' >/run/etc/sudoers
for file in passwd group shadow sudoers sudoers.d; do mount --bind "/run/etc/$file" "/etc/$file"; done

ssh-keygen -q -t ed25519 -N '' -f key
ssh-keygen -q -t ed25519 -N '' -f host_key
echo "192.0.2.* $(cat host_key.pub)" >known_hosts
cat >ssh_config <<END
Include $test_dir/ssh_config.*
IdentityFile $test_dir/key
IdentityAgent none
# The default takes an emulated machine seconds.
KexAlgorithms curve25519-sha256
UserKnownHostsFile $test_dir/known_hosts
END
cat >sshd_config <<END
HostKey $test_dir/host_key
AuthorizedKeysFile $test_dir/key.pub
StrictModes no
PasswordAuthentication no
KbdInteractiveAuthentication no
PidFile none
END

# These settings are the private namespace's own.
ip link set lo up
ip address add 192.0.2.254/32 dev lo
sysctl -qw net.ipv4.ip_forward=1

nft 'table ip cloud {
    map inside { type ipv4_addr : ipv4_addr; }
    map outside { type ipv4_addr : ipv4_addr; }
    chain routed { type nat hook prerouting priority -100; dnat to ip daddr map @inside; }
    chain own { type nat hook output priority -100; dnat to ip daddr map @inside; }
    chain leaving { type nat hook postrouting priority 100; ct status dnat snat to ip saddr map @outside; }
}'

# route ADDRESS DEVICE: routes to an address through one of the router's devices.
route() {
    ip address add 192.0.2.254/32 dev "$2"
    ip link set "$2" up
    ip route add "$1" dev "$2"
}

# plug N DEVICE: puts machine N behind the NAT. PUBLIC and PRIVATE give it other addresses.
plug() {
    local public=${PUBLIC:-192.0.2.$1} private=${PRIVATE:-10.0.$1.5}
    route "$private" "$2"
    ip route add "$public" dev "$2"
    nft "add element ip cloud inside { $public : $private }; add element ip cloud outside { $private : $public }"
    printf 'Host vm%s\n HostName %s\n' "$1" "$public" >"ssh_config.vm$1"
}

# machine N [SETUP]: starts machine N, with a clock N hours ahead. SETUP runs on it first.
machine() {
    ip netns add "vm$1"
    ip link add "to$1" type veth peer name eth0 netns "vm$1"
    plug "$1" "to$1"
    # shellcheck disable=SC2016 # The machine's own shell expands these.
    ip netns exec "vm$1" unshare --mount --time --monotonic $(($1 * 3600)) --fork bash -ec '
        ip link set lo up
        ip link set eth0 up
        ip address add "$2/32" dev eth0
        ip route add default via 192.0.2.254 dev eth0 onlink
        sysctl -qw net.ipv4.conf.all.rp_filter=1
        mkdir -p /run/home "/run/home$0/root" "/run/home$0/guest"
        chown guest "/run/home$0/guest"
        mount --bind "/run/home$0" /run/home
        eval "$1"
        exec /usr/sbin/sshd -D -f "$PWD/sshd_config"' "$1" "${2:-}" "${PRIVATE:-10.0.$1.5}" &
    within 10 listens "$1"
}

listens() { on "$1" ss -Hltn 'sport = 22' | grep -q .; }
on() { ip netns exec "vm$1" "${@:2}"; }
allow_sudo() { echo 'guest ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/guest; }
agents() { pgrep -f " agent --host=${1:-}"; }
is_shaped() { on "$1" tc filter show dev eth0 egress | grep -q mirred; }
network_of() { on "$1" sh -c 'ip -4 -o rule; ip -4 -o route show table all; ip -d -o link; tc qdisc'; }

# pb COMMAND ARGUMENTS...: runs paddlebench on inventory.yaml, and prints its exit code.
pb() { "$PB" "$@" --inventory inventory.yaml --ssh-config ssh_config && echo "$1 exit 0" || echo "$1 exit $?"; }

# within SECONDS COMMAND...: waits until the command succeeds.
within() {
    local deadline=$((SECONDS + $1))
    until "${@:2}" >/dev/null 2>&1; do
        [ $SECONDS -lt $deadline ] || { echo "not within $1 s: ${*:2}" >&2; "${@:2}"; exit 1; }
        sleep 0.1
    done
}
