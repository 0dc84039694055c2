//! `deploy/aws` against moto, which stands in for the AWS API, in a namespace with no way out.

use crate::rig::{ROOT, TestDir, WIDE_LIMITS};

#[test]
#[ignore = "needs OpenTofu and moto"]
fn three_commands_make_the_vms_measure_a_lan_beside_a_wan_and_remove_them() {
    let dir = TestDir::new(&[]);
    dir.write("aws.py", include_str!("aws.py"));
    dir.write(
        "redis.yaml",
        &format!("{}\n{WIDE_LIMITS}", crate::plain::REDIS.replace("-n 200", "-n 60")),
    );
    dir.in_sandbox(&format!("ROOT={ROOT}\n{}", include_str!("lab.sh")))
        .assert_output_contains("There are no VMs")
        .assert_output_contains(
            "5 VMs of type c7i-flex.large in us-east-1, eu-central-1, ap-northeast-1",
        )
        .assert_output_contains("need 8 vCPUs")
        .assert_output_contains("there is no agent for aarch64")
        .assert_output_contains("declined: 0 VMs, 0 VPCs")
        .assert_output_contains("up: 4 VMs, 3 VPCs")
        .assert_output_contains("down: 0 VMs, 0 VPCs")
        .assert_output_contains("no larger than a /24")
        .assert_output_contains("Host key verification failed");
    let networks: Vec<String> =
        dir.trials("out").iter().map(|trial| trial.text("network").to_owned()).collect();
    assert_eq!(networks, ["lan", "wan"]);
    for trial in dir.trials("out") {
        trial.assert_contains("backend", "ssh").has("delivered", 1.0..).has("up_kbps", 1.0..);
    }
    for trial in dir.n_trials::<2>("redis") {
        trial.has("up_kbps", 1.0..).has("response_p50_ms", 0.1..200.0);
    }
    assert!(dir.read("out/report.html").contains("on lan: ubuntu@"));
}

#[test]
#[ignore = "needs mount namespaces"]
fn a_reboot_does_not_put_off_a_vms_shutdown() {
    let dir = TestDir::new(&[]);
    dir.write("bin/date", "#!/bin/sh\necho $((60 * MINUTE))");
    dir.write("bin/shutdown", "#!/bin/sh\necho \"$@\"");
    dir.write("etc/paddlebench/lifetime-minutes", "120");
    let outcome = dir.in_sandbox(&format!(
        "chmod +x bin/*; mount --bind etc /etc
        for minute in 1000 1050 2000; do
            MINUTE=$minute PATH=$PWD/bin:$PATH {ROOT}/deploy/aws/schedule-shutdown.sh
        done"
    ));
    assert_eq!(outcome.stdout, "--poweroff +120\n--poweroff +70\n--poweroff +0\n");
}
