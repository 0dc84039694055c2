#!/usr/bin/env bash
# Private container daemons, inside the namespaces of sandbox.sh.
unset DOCKER_HOST DOCKER_CONTEXT CONTAINER_HOST CONTAINER_CONNECTION XDG_RUNTIME_DIR
mount -t tmpfs none /var/lib
mkdir /run/bin
# Where an ordinary user can read it. Rootless Podman hides /run from its network helpers.
mount --bind "$ROOT/target/rig/podman" /mnt
ln -s /mnt/bin/just /run/bin
export PATH=/run/bin:$PATH HOME=/run/home/root

# bench ARGUMENTS...: `just bench` on s.yaml, with the controller that is under test.
bench() { PADDLEBENCH_BINARY=$PB just --justfile "$ROOT/Justfile" bench "$PWD/s.yaml" "$@"; }

# start_dockerd ARGUMENTS...: starts Docker with the vfs storage driver, on its usual socket.
start_dockerd() {
    echo '{}' >/run/daemon.json
    dockerd --config-file /run/daemon.json --storage-driver vfs --iptables=false --ip-masq=false \
        --bridge=none "$@" >dockerd.log 2>&1 &
    within 60 docker version
}

# Puts `podman` on the PATH, for root and for `guest`. It starts no service.
install_podman() {
    mkdir /run/etc-copy
    cp -a /etc/. /run/etc-copy
    cp -r /mnt/etc/containers /run/etc-copy
    mount --bind /run/etc-copy /etc
    echo guest:100000:65536 | tee /etc/subuid >/etc/subgid
    export CONTAINERS_CONF=/etc/containers/containers.conf
    cat >$CONTAINERS_CONF <<END
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
runtime = "runc"
lock_type = "file"
conmon_path = ["/mnt/bin/conmon"]
helper_binaries_dir = ["/mnt/lib/podman", "/mnt/bin"]
[network]
firewall_driver = "none"
default_rootless_network_cmd = "slirp4netns"
END
    ln -s /mnt/bin/{podman,runc,slirp4netns} /run/bin
}

start_podman_socket() {
    mkdir -p /run/podman
    podman system service --time 0 >podman.log 2>&1 &
    within 60 podman --url unix:///run/podman/podman.sock version
}

# podman_is_empty [PREFIX...]: succeeds if Podman answers, and has no container and no run's network.
podman_is_empty() {
    local left
    left=$("$@" podman ps -aq && "$@" podman network ls -q --filter label=paddlebench.run) && [ -z "$left" ]
}

# as_guest COMMAND...: runs it as an ordinary user, who may open /dev/net/tun as on most machines.
as_guest() {
    if [ ! -e /run/user/4242 ]; then
        install -d -o guest -m 700 /run/user/4242 /run/home/guest
        cp "$PB" "$PB-agent-native" /run/bin
        mount -t tmpfs none /dev/net
        mknod -m 666 /dev/net/tun c 10 200
        chown guest .
    fi
    HOME=/run/home/guest XDG_RUNTIME_DIR=/run/user/4242 PATH=/run/bin:/usr/bin:/usr/sbin \
        setpriv --reuid guest --regid guest --clear-groups "$@"
}
