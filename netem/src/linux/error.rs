use std::io;
use std::net::IpAddr;

/// Why a shaper could not be installed, changed or read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The kernel lacks this qdisc.
    #[error(
        "this kernel has no sch_{0}. Load it with `sudo modprobe sch_{0}` (on Fedora and RHEL, \
         install kernel-modules-extra first), or use `--shaper userspace`"
    )]
    MissingQdisc(&'static str),
    /// `/dev/net/tun` cannot be opened.
    #[error(
        "cannot open /dev/net/tun: {0}. Allow it with `sudo modprobe tun && sudo chmod 666 \
         /dev/net/tun`, on the machine or in the VM that runs the containers. If its mode allows it already, SELinux or AppArmor is denying it"
    )]
    Tun(io::Error),
    /// The process lacks the capabilities for shaping.
    #[error("shaping needs CAP_NET_ADMIN and CAP_NET_RAW; run the agent as root")]
    NotPermitted,
    /// A link has a setting that netem is not given.
    #[error(
        "`mtu`, `corrupt`, `aqm` and Mahimahi traces need the user-space shaper, and this host has netem"
    )]
    NeedsUserSpace,
    /// The kernel lacks a module for filters, actions or devices.
    #[error(
        "this kernel lacks a module that shaping needs: sch_ingress, cls_u32 and act_mirred, and for \
         netem also veth, ifb and act_pedit. Load them with `sudo modprobe -a sch_ingress cls_u32 \
         act_mirred veth ifb act_pedit`"
    )]
    MissingModule,
    /// This interface has an `ingress` qdisc where `clsact` is needed.
    #[error(
        "{0} has an `ingress` qdisc that someone set up, where shaping needs `clsact`. If it \
         can go, run `sudo tc qdisc del dev {0} ingress`"
    )]
    ForeignIngress(String),
    /// The kernel refuses a duplicating netem beside other netems.
    #[error(
        "this kernel refuses a netem that duplicates beside any other netem; use `--shaper userspace`"
    )]
    NoDuplicates,
    /// Another run is shaping this host.
    #[error("another paddlebench run is shaping this machine; wait for it to end")]
    Busy,
    /// The peer with this address is this host itself.
    #[error("{0} is this machine itself, and only links between machines can be shaped")]
    LocalPeer(IpAddr),
    /// Something else changed or removed this part of the shaping.
    #[error("{0} was changed or removed during the trial")]
    Tampered(String),
    /// A system call or a netlink request failed.
    #[error("cannot {action}: {source}")]
    Os {
        /// What was being done.
        action: String,
        /// The operating system's error.
        source: io::Error,
    },
}

impl Error {
    pub(crate) fn os(action: impl Into<String>, source: impl Into<io::Error>) -> Self {
        let source = source.into();
        match source.raw_os_error() {
            Some(libc::EPERM) => Self::NotPermitted,
            _ => Self::Os { action: action.into(), source },
        }
    }
}
