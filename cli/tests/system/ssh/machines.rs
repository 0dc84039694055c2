use super::{UDP, dir};
use crate::rig::{ASYMMETRIC, WIDE_LIMITS, exactly, limits};

#[test]
#[ignore = "needs sshd"]
fn timed_awkward_machines_with_clocks_hours_apart_measure_30_ms_one_way_and_10_back() {
    let dir = dir(
        limits(),
        &[ASYMMETRIC, "workloads: [{ protocol: probe, transport: [udp, tcp, quic] }]"],
        &["ssh: root@vm1", "ssh: guest@vm2, address: 192.0.2.2"],
    );
    // vm2 greets with a banner, and runs nothing from its home or temporary folder.
    dir.in_sandbox(
        r#"
        allow_sudo
        machine 1
        machine 2 'mkdir /run/noexec
            mount -t tmpfs -o noexec none /run/noexec
            mount -t tmpfs none /var/tmp
            mount -t tmpfs -o noexec none /run/home/guest
            echo "export TMPDIR=/run/noexec; printf Welcome; echo Mail >&2" >/run/home/guest/.bashrc'
        before=$(network_of 1; network_of 2)
        pb run s.yaml --backend ssh --out out
        [ "$(network_of 1; network_of 2)" = "$before" ]

        cached() { stat -c '%i %y' /run/home1/root/.cache/paddlebench/*/paddlebench; }
        first=$(cached)
        pb doctor
        [ "$(cached)" = "$first" ]
        truncate -s 1000 /run/home1/root/.cache/paddlebench/*/paddlebench
        pb clean"#,
    )
    .assert_output_contains("run exit 0")
    .assert_output_contains("✓ ssh h2: Linux")
    .assert_output_contains("doctor exit 0")
    .assert_output_contains("clean exit 0");
    for pair in dir.n_rows::<6>("out/pairs.csv") {
        let delay = if pair.text("from") == "h1" { 30.0 } else { 10.0 };
        pair.has("latency_p50_ms", delay - 1.0..delay + 1.0);
    }
    for trial in dir.n_trials::<3>("out") {
        trial.assert_contains("backend", "ssh").has("clock_error_ms", 1e-6..1.0);
    }
}

#[test]
#[ignore = "needs sshd and Redis"]
fn timed_redis_finds_its_server_by_name_with_the_machines_left_as_they_were() {
    let dir = dir(limits(), &[&crate::plain::REDIS.replace("-n 200", "-n 60")], &[]);
    dir.write("inventory.yaml", "hosts: { db: root@vm1, app: guest@vm2 }");
    dir.write(
        "no-root.yaml",
        &format!(
            "hosts: [db, app]\nnetworks: {{ real: {{}} }}\nwarmup: 0s\n{WIDE_LIMITS}
workloads: {{ protocol: command, command: 'true', until: exit }}"
        ),
    );
    dir.in_sandbox(
        r#"machine 1; machine 2
pb run no-root.yaml --out no-root
allow_sudo
state() { for machine in root@vm1 guest@vm2; do ssh -F ssh_config $machine 'hostname; cat /etc/hosts; ip route; ls -A -I .cache' || return; done; }
before=$(state)
pb run s.yaml --out out
[ "$(state)" = "$before" ]"#,
    )
    .assert_output_contains("On app, the hosts' names cannot be set");
    dir.trials("no-root")[0]
        .assert_contains("packet_note", "the packets of app were not measured: that needs root");
    crate::plain::check_redis(&dir, "out", 60.0);
}

#[test]
#[ignore = "needs sshd"]
fn hosts_share_a_machine_with_no_root_while_nothing_is_shaped() {
    let dir = dir(
        WIDE_LIMITS,
        &[
            "hosts: 3\nnetworks: { real: {}, wan: { delay: 5ms } }\nwarmup: 0.1s\nduration: 0.5s",
            UDP,
        ],
        &["ssh: guest@vm1", "ssh: guest@vm1", "ssh: guest@vm2"],
    );
    dir.in_sandbox(
        "machine 1; machine 2
        pb run s.yaml --backend ssh --out out --only network=real --ports 5000-5001
        pb run s.yaml --backend ssh --only network=real --ports 5000
        pb run s.yaml --backend ssh --pack 1",
    )
    .assert_output_contains("clocks are known only to within")
    .assert_output_contains("ports 5000-5000 are all in use")
    .assert_output_contains("h1 and h2 share one machine")
    .assert_output_contains("run exit 2");
    dir.trials("out")[0].has("delivered", 180.0..=180.0);
    assert!(dir.read("out/run.json").contains("192.0.2.1:5001"));
}

#[test]
#[ignore = "needs sshd"]
fn total_loss_spares_ssh_where_a_peer_is_the_controller_or_the_jump_host() {
    let dir = dir(
        WIDE_LIMITS,
        &[
            "hosts: 3\nnetworks: { cut: { links: [{ to: h1, loss: 100% }] } }\nwarmup: 0.1s\nduration: 1s",
            UDP,
        ],
        &["ssh: root@vm1", "ssh: root@vm2", "ssh: root@vm3"],
    );
    dir.in_sandbox(
        r#"machine 1; machine 2; machine 3
        on 1 "$PB" run s.yaml --backend ssh --inventory inventory.yaml --ssh-config ssh_config --out controller
        echo ' ProxyJump root@vm1' >>ssh_config.vm2
        pb run s.yaml --backend ssh --out jump"#,
    );
    for folder in ["controller", "jump"] {
        dir.trials(folder)[0].assert_contains("valid", "true").has("undelivered", 120.0..=120.0);
    }
}

#[test]
#[ignore = "needs sshd"]
fn programs_run_from_uploaded_files_as_the_login_user_and_only_ssh_is_spared() {
    let dir = dir(
        WIDE_LIMITS,
        &["hosts: 2\nwarmup: 0.2s\nduration: 1s\nfiles: [game]
networks: { wan: { delay: 20ms, access: { h2: { down: { delay: 10ms } } } }, cut: { loss: 100% } }
workloads: [{ protocol: command, command: /usr/bin/python3 game/udp_game.py }]"],
        &["ssh: root@vm1", "ssh: guest@vm2"],
    );
    dir.write("game/udp_game.py", include_str!("../../../../examples/udp_game.py"));
    dir.in_sandbox(
        r#"echo players:x:4243:guest >>/etc/group; allow_sudo; machine 1; machine 2
state() { network_of 1; network_of 2; on 2 tc qdisc; on 2 sysctl net.ipv4.conf.eth0.rp_filter; }
before=$(state)
pb run s.yaml --backend ssh --only network=wan --out out
on 1 "$PB" lab s.yaml --network cut --backend ssh --inventory inventory.yaml --ssh-config ssh_config -- \
  paddlebench exec h2 -- sh -c 'id -un; id -Gn; ls game; pwd >&2; ping -c 1 -W 0.3 $PADDLEBENCH_ADDR_h1 || true' 2>said
[ "$(state)" = "$before" ]
folder=$(grep '^/.*/paddlebench-files-' said)
[ ! -e "$folder" ]"#,
    )
    .assert_output_contains("run exit 0")
    .assert_output_contains("guest guest players udp_game.py")
    .assert_output_contains("1 packets transmitted, 0 received");
    let pairs = dir.rows("out/pairs.csv");
    pairs[0].has("latency_min_ms", 29.0..32.0).has("undelivered", ..=0.0);
    pairs[1].has("latency_min_ms", 19.0..22.0);
}

#[test]
#[ignore = "needs sshd"]
fn a_daemon_ends_with_the_lab_and_a_login_scripts_job_does_not() {
    // A lab takes no one-way times, so it must not watch the clocks for a tenth of `duration`.
    let dir = dir(
        WIDE_LIMITS,
        &["hosts: 2\nnetworks: { real: {} }\nduration: 24h"],
        &["ssh: root@vm1", "ssh: root@vm2"],
    );
    dir.write("bashrc", "sleep 61 </dev/null >/dev/null 2>&1 &");
    dir.in_sandbox(
        r#"machine 1 'cp bashrc /run/home/root/.bashrc'; machine 2
"$PB" lab s.yaml --backend ssh --inventory inventory.yaml --ssh-config ssh_config -- \
  paddlebench exec h1 -- sh -c 'env -i setsid sleep 62 >/dev/null 2>&1 & pgrep -P $PPID -fx "sleep 61"' >job
within 5 eval '! agents && ! pgrep -fx "sleep 62"'
pgrep -fx 'sleep 61' | cmp - job"#,
    );
}

#[test]
#[ignore = "needs sshd"]
fn sockets_bound_to_a_shared_interface_are_shaped_and_other_traffic_is_not() {
    let dir = dir(
        WIDE_LIMITS,
        &[
            "hosts: 2\nnetworks: { wan: { delay: 20ms, access: { h1: { down: { delay: 10ms } } } } }",
        ],
        &["ssh: root@vm1", "ssh: root@vm2"],
    );
    dir.write(
        "pings",
        "for to in $PADDLEBENCH_ADDR_h2 192.0.2.254; do ping -c 5 -i 0.05 -I eth0 $to; done",
    );
    dir.write("tunnel.py", include_str!("tunnel.py"));
    // The second lab is over tunnels, whose packets have no Ethernet header.
    let outcome = dir.in_sandbox(
        r#"machine 1; machine 2
lab() { "$PB" lab s.yaml --backend ssh --inventory inventory.yaml --ssh-config ssh_config -- paddlebench exec h1 -- "$@"; }
lab sh "$PWD/pings"
for n in 1 2; do on $n /usr/bin/python3 tunnel.py 203.0.113.$n 203.0.113.$((3 - n)) 192.0.2.$((3 - n)) & done
within 10 on 1 ping -c 1 -W 0.2 203.0.113.2
sed -i 's/vm\(.\)/&, address: 203.0.113.\1/' inventory.yaml
lab ping -c 5 -i 0.05 -I tunnel 203.0.113.2"#,
    );
    let times: [f64; 15] = exactly(outcome.ping_times());
    let least = |at: usize| times[at..at + 5].iter().copied().fold(f64::INFINITY, f64::min);
    let [peer, router, tunnelled] = [0, 5, 10].map(least);
    let is_shaped = |ms| (49.5..55.0).contains(&ms);
    assert!(is_shaped(peer) && router < 5.0 && is_shaped(tunnelled), "{outcome:?}");
    assert!(!outcome.stderr.contains("warning"), "{outcome:?}");
}

#[test]
#[ignore = "needs sshd"]
fn machines_are_sent_the_small_agent_and_forward_its_log() {
    let dir = dir(WIDE_LIMITS, &[ASYMMETRIC, UDP], &["ssh: root@vm1", "ssh: root@vm2"]);
    dir.in_sandbox(
        "machine 1
        machine 2
        pb run s.yaml --backend ssh --out out -v
        stat -c %s /run/home1/root/.cache/paddlebench/*/paddlebench >size",
    )
    .assert_output_contains("run exit 0")
    .assert_output_contains(r#"bound the data port port=24700 host="h2""#);
    let bytes: u64 = dir.read("size").trim().parse().unwrap();
    assert!(bytes <= crate::rig::MAX_AGENT_BYTES, "the agent has {bytes} bytes");
}

#[test]
#[ignore = "needs sshd"]
fn a_vm_binds_its_own_address_and_traffic_at_other_addresses_is_never_zero() {
    let scenario = |bind: &str, server: &str| {
        format!("hosts: 2\nnetworks: {{ real: {{}} }}\nwarmup: 0s\nduration: 1s\nrepeats: 1\n{WIDE_LIMITS}
workloads: {{ protocol: command, roles: {{
  web: {{ hosts: h1, command: /usr/bin/python3 -m http.server 80 --bind {bind}, ready: {{ tcp: 80 }} }},
  load: {{ hosts: h2, after: web, every: 200ms, command: \"curl -fs --noproxy * http://{server}/\" }} }} }}
budgets: [up_kbps < 1000kbit]")
    };
    let dir = dir(WIDE_LIMITS, &[], &["ssh: root@vm1", "ssh: root@vm2"]);
    dir.write("address.yaml", &scenario("$PADDLEBENCH_ADDR", "h1"));
    dir.write("name.yaml", &scenario("h1", "$PADDLEBENCH_ADDR_h1"));
    dir.write("private.yaml", &scenario("h1", "10.0.1.5"));
    dir.write(
        "mixed.yaml",
        &scenario("h1", "h1/ http://h1/ http://10.0.1.5")
            .replace("real: {}", "wan: { delay: 5ms, access: dsl }"),
    );
    let outcome = dir.in_sandbox("machine 1; machine 2; for it in address name private mixed; do pb run $it.yaml --out $it; done",
    );
    let exits =
        Vec::from_iter(outcome.stdout.lines().filter_map(|it| it.strip_prefix("run exit ")));
    assert!(exits[..2] == ["0", "0"] && exits[2] != "0", "{outcome:?}");
    for folder in ["address", "name"] {
        dir.trials(folder)[0].has("up_kbps", 1.0..).has("response_p50_ms", 0.01..);
    }
    dir.trials("mixed")[0].assert_contains("invalid_reason", "another VM's private address");
    let unseen = &dir.trials("private")[0];
    assert_eq!(unseen.assert_contains("packet_note", "were not measured").text("up_kbps"), "");
}

#[test]
#[ignore = "needs sshd"]
fn a_vm_whose_time_is_stolen_makes_its_trial_invalid() {
    let dir = dir(
        WIDE_LIMITS,
        &["hosts: 2\nnetworks: { real: {} }\nwarmup: 0s\nduration: 0.5s\nrepeats: 1", UDP],
        &["ssh: root@vm1", "ssh: root@vm2"],
    );
    // These counters run 100 times too fast, and a quarter of their time is steal.
    dir.write(
        "steal.py",
        r#"import time
for tick in range(3000):
    with open("stat", "r+") as file:
        cpu = f"0 0 0 {75 * tick:09} 0 0 0 {25 * tick:09} 0 0"
        file.write(f"cpu  {cpu}\ncpu0 {cpu}\nctxt 1\nbtime 1\nprocesses 1\n")
    time.sleep(0.01)"#,
    );
    dir.in_sandbox(
        "touch stat; /usr/bin/python3 steal.py &
        machine 1; machine 2 'mount --bind stat /proc/stat'; pb run s.yaml --out out",
    );
    dir.trials("out")[0]
        .assert_contains("invalid_reason", "the cloud throttled h2: 25% of its CPU time");
    let [honest, robbed] = dir.n_rows("out/hosts.csv");
    assert_ne!(
        honest.has("steal_share", 0.0..=1.0).text("steal_share"),
        robbed.text("steal_share")
    );
    robbed.has("steal_share", 0.249..0.251);
}
