//! A machine that lacks something.

use std::time::Instant;

use super::RUN;
use crate::rig::{TestDir, WIDE_LIMITS};

const SHORT: &str =
    "hosts: 2\nnetworks: { wan: { delay: 5ms } }\nwarmup: 0s\nduration: 0.2s\nrepeats: 3
workloads: [{ protocol: arrow }]";

#[test]
#[ignore = "needs network namespaces"]
fn heavy_an_overload_is_invalid_says_what_to_do_and_ends_on_time() {
    let dir = TestDir::new(&[
        "hosts: 24\nnetworks: { wan: { delay: 20ms } }\ntick_rate: 5kHz\nwarmup: 0.2s\nduration: 1s\ndrain: 60s",
        "workloads: [{ protocol: arrow }]",
    ]);
    let (start, pinned) = (Instant::now(), format!("exec taskset -c 0 $PB {RUN}"));
    dir.shell(&pinned)
        .finish()
        .assert_exit_code(4)
        .assert_output_contains("could not keep up")
        .assert_output_contains("use fewer hosts");
    assert!(start.elapsed().as_secs() < 40, "it waited for the drain");
}

#[test]
#[ignore = "needs network namespaces"]
fn a_full_disk_ends_the_run_and_keeps_what_was_finished() {
    for backend in ["netns", "sim"] {
        let dir = TestDir::new(&[SHORT, WIDE_LIMITS]);
        dir.in_sandbox(&format!(
            r#"mkdir disk; mount -t tmpfs -o size=16m none disk
"$PB" run s.yaml --backend {backend} --repeats 9999 --out disk/out >/dev/null 2>log &
within 20 grep -F '[1/' log
cat /dev/zero >disk/filler 2>/dev/null || true
wait $! || echo "run exit $?"
rm disk/filler; "$PB" report disk/out >report; ls -A disk/out >files"#
        ))
        .assert_output_contains("run exit 3");
        let log = dir.read("log");
        let error = log.lines().last().unwrap();
        assert!(error.contains(" disk/out") && error.contains("No space left on device"), "{log}");
        let finished = log.lines().filter(|line| line.contains(": p50 ")).count();
        assert!(
            dir.read("report").contains(&format!("\n{finished} of 9999 trials valid")),
            "{log}"
        );
        assert!(dir.read("files").lines().all(|name| !name.starts_with('.')));
    }
}

#[test]
#[ignore = "needs network namespaces"]
fn an_unwritable_folder_a_closed_pipe_and_few_open_files_each_get_a_clear_end() {
    let dir = TestDir::new(&[SHORT, WIDE_LIMITS]);
    dir.in_sandbox(
        r#"run() { "$PB" run s.yaml --backend netns "$@" && echo "exit 0" >&3 || echo "exit $?" >&3; }
exec 3>&1
mkdir locked; mount -t tmpfs -o ro none locked
run --out locked/out >/dev/null
run --out piped 2>&1 | true
run --repeats 1 --out full >/dev/full
for limit in 8 30; do (ulimit -n $limit; run --out few >/dev/null); done
(ulimit -S -n 24; run --repeats 1 --out raised >/dev/null)"#,
    )
    .assert_output_contains("exit 3 exit 0 exit 3 exit 3 exit 3 exit 0")
    .assert_output_contains("cannot write locked/out: Read-only file system")
    .assert_output_contains("cannot write to stdout")
    .assert_output_contains("too few files may be open")
    .assert_output_contains("2 hosts need 56 open files, and the limit is 30");
    assert_eq!(dir.trials("piped").len(), 3);
}

/// The copy of a mounted disk holds only what its file system has written out.
#[test]
#[ignore = "needs a loop device"]
fn a_power_cut_loses_no_finished_trial() {
    let dir = TestDir::new(&[SHORT]);
    dir.in_sandbox(
        r#"mkdir disk after; truncate -s 32M disk.img; mkfs.ext4 -q disk.img; mount -o loop disk.img disk
"$PB" run s.yaml --backend sim --out disk/out >/dev/null
cp disk.img after.img; mount -o loop after.img after
diff -r disk/out after/out; "$PB" report after/out"#,
    )
    .assert_output_contains("3 of 3 trials valid");
}
