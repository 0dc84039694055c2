//! A Debian kernel under QEMU, for the netem that CI's own kernel lacks.

use super::{TestDir, idle};

const RIG: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/rig");

/// Emulation is slow, and its timers are loose.
pub(crate) const SLOW: &str = "validity: { late_p99: 500ms, late_max: 5s, link_tolerance: 10ms }\n";

/// All that netem needs on the `netns` back end.
pub(crate) const NETEM: &str =
    "sch_netem sch_htb sch_tbf sch_ingress cls_u32 act_mirred act_pedit ifb veth bridge";

const INIT: &str = "#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mkdir /dev/pts && mount -t devpts pts /dev/pts
mkdir -p /etc && echo 127.0.0.1 localhost >/etc/hosts
for module in $(cat /modules.order); do insmod /modules/$module 2>/dev/null; done
export PATH=/opt:/bin NO_COLOR=1 TERM=dumb
# busybox's shell prefers its own to iproute2's.
tc() { /opt/tc \"$@\"; }
ip() { /opt/ip \"$@\"; }
start_docker() {
    mkdir -p /run /var/lib /etc /dev/pts /dev/shm
    ln -s /run /var/run
    mount -t cgroup2 none /sys/fs/cgroup
    mount -t tmpfs none /var/lib
    ip link set lo up
    # The root is the initial RAM disk, which a container cannot pivot away from.
    DOCKER_RAMDISK=1 dockerd --iptables=false --ip6tables=false --bridge=none --userland-proxy=false >/dockerd.log 2>&1 &
    for _ in $(seq 240); do grep -q 'API listen on' /dockerd.log && return; sleep 0.5; done
    cat /dockerd.log
    return 1
}
cd /work
(set -e; . /script)
echo guest exit $?
(stty raw; tar -cf - . >&0; sleep 1) <>/dev/ttyS1
poweroff -f
";

#[derive(Clone, Copy)]
pub(crate) struct Guest<'a> {
    /// `6.1` or `6.12`.
    pub(crate) kernel: &'a str,
    pub(crate) modules: &'a str,
    /// Copied to /opt with their libraries.
    pub(crate) programs: &'a str,
    /// Whether the script may call `start_docker`.
    pub(crate) has_docker: bool,
    pub(crate) has_python: bool,
    /// A power of two. A slower CPU has less to emulate while its agents spin, but adds latency.
    pub(crate) ns_per_instruction: u32,
    /// Runs in a copy of the test's folder.
    pub(crate) script: &'a str,
}

impl Guest<'_> {
    /// With paddlebench and netem, and nothing to do.
    pub(crate) const USUAL: Self = Self {
        kernel: "6.1",
        modules: NETEM,
        programs: "$PB $PB-agent-native",
        has_docker: false,
        has_python: false,
        ns_per_instruction: 1,
        script: "",
    };

    /// Returns the command that boots it, without the options for its network.
    pub(crate) fn build(&self, dir: &TestDir) -> String {
        dir.sh(&self.packing_script(dir));
        self.boot_command()
    }

    fn packing_script(&self, dir: &TestDir) -> String {
        let kernel = format!("{RIG}/kernel-{}", self.kernel);
        let (mut modules, mut programs) = (self.modules.to_owned(), self.programs.to_owned());
        if self.has_docker {
            modules += " overlay";
            programs += " dockerd containerd containerd-shim-runc-v2 runc";
        }
        let mut python_library = "";
        if self.has_python {
            programs += " /usr/bin/python3";
            python_library =
                "cp --parents -a /usr/lib/python3.* .; rm -rf usr/lib/python3.*/config-*";
        }
        dir.write(".root/init", INIT);
        dir.write(".root/script", self.script);
        format!(
            "PATH=$PATH:/usr/sbin:/sbin
            mkdir -p .root/bin .root/opt .root/modules .root/work .root/proc .root/sys .root/dev .root/tmp
            cp -r ./* .root/work
            cd .root
            chmod +x init
            cp /bin/busybox bin
            for program in tc ip {programs}; do
                path=$(command -v $program)
                cp $path opt
                for library in $(ldd $path | grep -o '/[^ ]*'); do cp --parents -L $library .; done
            done
            {python_library}
            touch modules.order
            for module in {modules}; do
                for file in $(modprobe -d {kernel} -S $(ls {kernel}/lib/modules) --show-depends $module |
                              awk '/^insmod/ {{ print $2 }}'); do
                    cp $file modules
                    basename $file >>modules.order
                done
            done
            find . | cpio -o -H newc --quiet >../.initramfs"
        )
    }

    /// Code runs fastest at the same addresses each time, and on a CPU with no vector or string extensions.
    fn boot_command(&self) -> String {
        let kernel = format!("{RIG}/kernel-{}", self.kernel);
        format!(
            "qemu-system-x86_64 -accel tcg -cpu Westmere -m 2048 -display none -monitor none -no-reboot \
             -serial stdio -serial file:.work.tar -kernel {kernel}/vmlinuz -initrd .initramfs \
             -append 'console=ttyS0 quiet panic=-1 mitigations=off norandmaps init_on_alloc=0 cryptomgr.notests'"
        )
    }

    /// Runs the script to its end with no network, and brings the guest's folder back.
    pub(crate) fn run(&self, dir: &TestDir) -> super::Outcome {
        let (pack, boot) = (self.packing_script(dir), self.boot_command());
        // Its clock counts instructions and skips idle time, so the emulator's speed does not show
        // in it. It can therefore make do with the time that all other tests leave.
        let clock = format!("-icount shift={},sleep=off", self.ns_per_instruction.ilog2());
        let script = format!("({pack})\nexec {boot} -nic none {clock}");
        let outcome = dir
            .start_script(idle::background(&script))
            .finish()
            .assert_output_contains("guest exit 0");
        dir.sh("tar -xf .work.tar");
        outcome
    }
}
