//! The kernel shaper. Each interface gets an htb root, and each peer a class with u32 filters,
//! a netem for its path, and under that a second netem where it has a bottleneck.

mod payload;
mod root;
mod tc;

use rtnetlink::packet_route::tc::TcHandle;

use self::payload::{Netem, Port};
pub(crate) use self::root::remove_leftovers;
use self::root::{OURS, Root};
use self::tc::{Place, Qdisc};
use crate::netlink::{Interface, Refusal};
use crate::{Counters, Error, Netlink, Path};

const PATH_HANDLES: u16 = 0x1000;
const BOTTLENECK_HANDLES: u16 = 0x3000;
const FILTERS_PER_PEER: usize = 2;

/// Asks for each qdisc with no options. A kernel that has it calls that invalid, one that has
/// not calls it unknown, and neither changes anything.
pub(crate) async fn check(netlink: &Netlink) -> Result<(), Error> {
    let loopback = Place { interface: 1, parent: TcHandle::ROOT, handle: TcHandle::UNSPEC };
    for kind in ["netem", "htb"] {
        match tc::set_qdisc(netlink, loopback.holding(kind, Vec::new()), tc::REPLACE).await {
            Err(no) if no.code == libc::ENOENT => return Err(Error::MissingQdisc(kind)),
            Err(no) if no.code != libc::EINVAL => return Err(no.to(format!("look for {kind}"))),
            _ => {}
        }
    }
    Ok(())
}

pub(crate) struct KernelShaper {
    netlink: Netlink,
    roots: Vec<Root>,
    leaves: Vec<Leaf>,
}

/// One peer's part of the tree, with the settings that it was last given.
struct Leaf {
    interface: Interface,
    number: u16,
    path: Option<Netem>,
    bottleneck: Option<Netem>,
    has_lost: bool,
}

impl KernelShaper {
    pub(crate) async fn install(
        netlink: &Netlink,
        port: u16,
        paths: &[Path],
    ) -> Result<Self, Error> {
        let mut shaper = Self { netlink: netlink.clone(), roots: Vec::new(), leaves: Vec::new() };
        match shaper.build(port, paths).await {
            Ok(()) => Ok(shaper),
            Err(error) => shaper.remove().await.and(Err(error)),
        }
    }

    async fn build(&mut self, port: u16, paths: &[Path]) -> Result<(), Error> {
        for (number, path) in (1..).zip(paths) {
            let interface = self.netlink.interface_toward(*path.peer.ip()).await?;
            if self.roots.iter().all(|root| root.interface.index != interface.index) {
                self.roots.push(Root::take(&self.netlink, interface.clone()).await?);
            }
            let mut leaf =
                Leaf { interface, number, path: None, bottleneck: None, has_lost: false };
            let built = leaf.build(&self.netlink, port, path).await;
            built.map_err(|no| no.to(format!("shape the link to {}", path.peer.ip())))?;
            self.leaves.push(leaf);
        }
        Ok(())
    }

    pub(crate) async fn change(&mut self, paths: &[Path]) -> Result<(), Error> {
        for (leaf, path) in self.leaves.iter_mut().zip(paths) {
            let changed = leaf.set(&self.netlink, path).await;
            changed.map_err(|no| no.to(format!("change the link to {}", path.peer.ip())))?;
        }
        Ok(())
    }

    pub(crate) async fn read(&self) -> Result<Vec<Counters>, Error> {
        let qdiscs = Qdisc::all(&self.netlink).await?;
        let mut filters = Vec::new();
        for root in &self.roots {
            filters.extend(tc::filters(&self.netlink, filter_place(&root.interface)).await?);
        }
        let read = |leaf: &Leaf| {
            let feeding = filters.iter().filter(|class| **class == Some(leaf.class().handle));
            let counters = leaf.read(&qdiscs).filter(|_| feeding.count() == FILTERS_PER_PEER);
            counters.ok_or_else(|| Error::Tampered(format!("netem on {}", leaf.interface.name)))
        };
        self.leaves.iter().map(read).collect()
    }

    pub(crate) async fn remove(self) -> Result<(), Error> {
        let mut outcome = Ok(());
        for root in self.roots {
            outcome = outcome.and(root.give_back(&self.netlink).await);
        }
        outcome
    }
}

impl Leaf {
    fn place(&self, parent: TcHandle, handle: TcHandle) -> Place {
        Place { interface: self.interface.index, parent, handle }
    }

    fn class(&self) -> Place {
        self.place(OURS, tc::handle(OURS.major, self.number))
    }

    fn path_place(&self) -> Place {
        self.place(self.class().handle, tc::handle(PATH_HANDLES + self.number, 0))
    }

    fn bottleneck_place(&self) -> Place {
        let parent = tc::handle(PATH_HANDLES + self.number, 1);
        self.place(parent, tc::handle(BOTTLENECK_HANDLES + self.number, 0))
    }

    async fn build(&mut self, netlink: &Netlink, port: u16, path: &Path) -> Result<(), Refusal> {
        tc::add_class(netlink, self.class().holding("htb", payload::htb_class())).await?;
        self.set(netlink, path).await?;
        // A TCP connection has a data port at one end only.
        let ports: [Port; FILTERS_PER_PEER] =
            [Port::Source(port), Port::Destination(path.peer.port())];
        for port in ports {
            let filter = payload::u32_filter(*path.peer.ip(), port, self.class().handle.into());
            tc::add_ip_filter(netlink, filter_place(&self.interface).holding("u32", filter))
                .await?;
        }
        Ok(())
    }

    async fn set(&mut self, netlink: &Netlink, path: &Path) -> Result<(), Refusal> {
        let set = async |place: Place, before: Option<Netem>, netem: Netem| {
            let flags = if before.is_some() { tc::CHANGE } else { tc::CREATE };
            let message = place.holding("netem", netem.encode(path.seed));
            tc::set_qdisc(netlink, message, flags).await.map(|()| Some(netem))
        };
        let netem = Netem::path(&path.link);
        self.has_lost |= netem.loses();
        self.path = set(self.path_place(), self.path, netem).await?;
        if path.link.bottleneck.is_some() || self.bottleneck.is_some() {
            let netem = Netem::bottleneck(path.link.bottleneck, self.interface.header);
            self.bottleneck = set(self.bottleneck_place(), self.bottleneck, netem).await?;
        }
        Ok(())
    }

    /// `None` unless the kernel still has what was set.
    fn read(&self, qdiscs: &[Qdisc]) -> Option<Counters> {
        let intact = |place: Place, set: Option<Netem>| {
            let qdisc = qdiscs.iter().find(|qdisc| qdisc.place == place)?;
            (Netem::decode(&qdisc.raw_options()) == set).then_some(qdisc)
        };
        let path = intact(self.path_place(), self.path)?;
        let queue_drops = match self.bottleneck {
            Some(_) => intact(self.bottleneck_place(), self.bottleneck)?.dropped,
            None => 0,
        };
        // One counter holds loss, overflow and the child's drops.
        let own_drops = path.dropped.saturating_sub(queue_drops);
        let (lost, overflow) = if self.has_lost { (own_drops, 0) } else { (0, own_drops) };
        Some(Counters { offered: path.accepted + path.dropped, lost, queue_drops, overflow })
    }
}

fn filter_place(interface: &Interface) -> Place {
    Place { interface: interface.index, parent: OURS, handle: TcHandle::UNSPEC }
}
