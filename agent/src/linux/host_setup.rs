//! Makes a host look to programs like a machine on a network: it knows its name and those of the
//! other hosts, and has the usual routes and its own devices. The machine itself is never changed.

use std::fs;
use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};

use paddlebench_control::{HostKind, is_host_name};
use paddlebench_netem::Netlink;
use paddlebench_orphans::temporary_folders;
use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_bind, mount_change};
use rustix::thread::UnshareFlags;

const HOSTS_FILE: &str = "/etc/hosts";
const DEVICES: &str = "/sys/class/net";

/// A host's name in the scenario, and its address.
pub(super) type NamedHost<'a> = (&'a str, IpAddr);

/// Returns whether it has entered a mount namespace of its own, and what could not be done. New
/// namespaces apply to the calling thread and the programs that it starts.
pub(super) fn set_up_names(
    kind: HostKind,
    own_name: &str,
    hosts: &[NamedHost],
) -> (bool, Vec<String>) {
    let mut has_namespace = false;
    let mut lines = String::new();
    for (name, address) in hosts.iter().filter(|(name, _)| is_host_name(name)) {
        lines += &format!("{address} {name}\n");
    }
    let mut failures = Vec::new();
    let mut check = |what: &str, outcome: io::Result<()>| {
        failures.extend(outcome.as_ref().err().map(|error| format!("{what}: {error}")));
        outcome.is_ok()
    };
    const NO_NAMES: &str = "the hosts' names cannot be set, so use `$PADDLEBENCH_ADDR_<host>`";
    if kind == HostKind::Container {
        let file = fs::File::options().append(true).open(HOSTS_FILE);
        check(NO_NAMES, file.and_then(|mut file| file.write_all(lines.as_bytes())));
    } else if check(&format!("{NO_NAMES}. That needs a mount namespace"), enter_namespaces()) {
        has_namespace = true;
        let existing = fs::read(HOSTS_FILE).unwrap_or_default();
        check(NO_NAMES, replace_file(HOSTS_FILE, &[lines.as_bytes(), &existing].concat()));
        if is_host_name(own_name) {
            let named = rustix::system::sethostname(own_name.as_bytes());
            check("the host name cannot be set", named.map_err(Into::into));
        }
        if kind == HostKind::NetworkNamespace {
            check("/sys/class/net shows the machine's devices", mount_own_devices());
            // The machine's name servers are out of reach, and asking them would only take time.
            let _ = replace_file("/etc/resolv.conf", b"");
        }
    }
    (has_namespace, failures)
}

/// For a private network: adds a default route and a multicast route, which lead only to the
/// interface that `peer` is on.
pub(super) async fn set_up_routes(netlink: &Netlink, peer: Ipv4Addr) -> Option<String> {
    let added = netlink.add_local_routes(peer).await;
    added.err().map(|error| format!("there is no default or multicast route: {error}"))
}

#[allow(unsafe_code)]
fn enter_namespaces() -> io::Result<()> {
    // SAFETY: only unsharing the file table is unsafe, and that flag is not given.
    unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWNS | UnshareFlags::NEWUTS) }?;
    // Otherwise the mounts that follow would spread to the machine.
    Ok(mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?)
}

/// Mounts a file with these contents over `path`.
fn replace_file(path: &str, contents: &[u8]) -> io::Result<()> {
    let name = format!(
        "paddlebench-mount-{}-{}",
        rustix::thread::gettid().as_raw_pid(),
        crate::clock::now().0
    );
    let mut options = fs::File::options();
    options.write(true).create_new(true).mode(0o600);
    let mut candidates = temporary_folders().map(|folder| folder.join(&name));
    let (mut file, source) = candidates
        .find_map(|source| Some((options.open(&source).ok()?, source)))
        .ok_or_else(|| io::Error::other("no temporary folder is writable"))?;
    let mounted = file
        .write_all(contents)
        .and_then(|()| file.set_permissions(fs::Permissions::from_mode(0o644)))
        .and_then(|()| Ok(mount_bind(&source, path)?));
    fs::remove_file(&source).and(mounted)
}

/// A sysfs shows the devices of the network namespace that mounted it. Mounting one on `/sys` would
/// hide the cgroups under it, so only its two folders of devices are put in place.
fn mount_own_devices() -> io::Result<()> {
    let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    // In a user namespace, it must be read-only if the machine's is.
    mount("sysfs", DEVICES, "sysfs", flags, None)
        .or_else(|_| mount("sysfs", DEVICES, "sysfs", flags | MountFlags::RDONLY, None))?;
    mount_bind(format!("{DEVICES}/devices/virtual/net"), "/sys/devices/virtual/net")?;
    Ok(mount_bind(format!("{DEVICES}/class/net"), DEVICES)?)
}
