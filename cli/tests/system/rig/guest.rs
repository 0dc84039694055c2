//! A Debian kernel under QEMU, for the netem that CI's own kernel lacks.

use super::{Desk, Running};

const KERNEL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/rig/kernel");

/// Emulation is slow, and its timers are loose.
pub(crate) const SLOW: &str = "validity: { late_p99: 500ms, late_max: 5s, link_tolerance: 10ms }\n";

const INIT: &str = "#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
for module in $(cat /modules.order); do insmod /modules/$module 2>/dev/null; done
export PATH=/opt:/bin
# busybox's shell prefers its own to iproute2's.
tc() { /opt/tc \"$@\"; }
ip() { /opt/ip \"$@\"; }
cd /desk
(set -e; . /script)
echo guest exit $?
(stty raw; tar -cf - . >&0; sleep 1) <>/dev/ttyS1
poweroff -f
";

pub(crate) struct Guest<'a> {
    pub(crate) modules: &'a str,
    /// Copied to /opt with their libraries.
    pub(crate) programs: &'a str,
    /// Runs in a copy of the desk's folder.
    pub(crate) script: &'a str,
}

impl Guest<'_> {
    /// Gives the command that boots it, less the options for its network.
    pub(crate) fn build(&self, desk: &Desk) -> String {
        let Self { modules, programs, script } = self;
        desk.write(".root/init", INIT);
        desk.write(".root/script", script);
        let build = format!(
            "mkdir -p .root/bin .root/opt .root/modules .root/desk .root/proc .root/sys .root/dev .root/tmp
            cp -r ./* .root/desk
            cd .root
            chmod +x init
            cp /bin/busybox bin
            for program in tc ip {programs}; do
                path=$(command -v $program)
                cp $path opt
                cp --parents -L $(ldd $path | grep -o '/[^ ]*') .
            done
            touch modules.order
            for module in {modules}; do
                for file in $(modprobe -d {KERNEL} -S $(ls {KERNEL}/lib/modules) --show-depends $module |
                              awk '/^insmod/ {{ print $2 }}'); do
                    cp $file modules
                    basename $file >>modules.order
                done
            done
            find . | cpio -o -H newc --quiet >../.initramfs"
        );
        desk.shell(&build).finish().exits(0);
        format!(
            "qemu-system-x86_64 -accel tcg -cpu max -m 768 -display none -monitor none -no-reboot \
             -serial stdio -serial file:.desk.tar -kernel {KERNEL}/vmlinuz -initrd .initramfs \
             -append 'console=ttyS0 quiet panic=-1 mitigations=off'"
        )
    }

    /// Runs the script to its end with no network, and brings the guest's folder back.
    pub(crate) fn run(&self, desk: &Desk) -> super::Outcome {
        let boot = self.build(desk);
        let outcome = Running::finish(desk.shell(&format!("exec {boot} -nic none")));
        let outcome = outcome.says("guest exit 0");
        desk.shell("tar -xf .desk.tar").finish().exits(0);
        outcome
    }
}
