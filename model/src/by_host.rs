//! A value for each host, which is small and quick to make where most hosts have the same.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;

use crate::HostId;

/// Indexed by [`HostId`].
#[derive(Clone, Debug)]
pub struct ByHost<T> {
    own: BTreeMap<HostId, T>,
    /// That of all other hosts, with the first of them.
    usual: Option<(HostId, T)>,
}

impl<T> ByHost<T> {
    /// Asks for the value of each `special` host, and of one other, which stands for all the rest.
    pub fn new<E>(
        hosts: usize,
        special: &BTreeSet<HostId>,
        mut value: impl FnMut(HostId) -> Result<T, E>,
    ) -> Result<Self, E> {
        let mut entry = |host| Ok((host, value(host)?));
        let other = HostId::all(hosts).find(|host| !special.contains(host));
        let usual = other.map(&mut entry).transpose()?;
        Ok(Self { own: special.iter().copied().map(entry).collect::<Result<_, _>>()?, usual })
    }

    /// Each stored value, with one host that has it.
    pub fn iter(&self) -> impl Iterator<Item = (HostId, &T)> {
        let usual = self.usual.iter().map(|(host, value)| (*host, value));
        usual.chain(self.own.iter().map(|(host, value)| (*host, value)))
    }

    /// Each stored value.
    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.iter().map(|(_, value)| value)
    }

    /// Each stored value, to change it.
    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.usual.iter_mut().map(|(_, value)| value).chain(self.own.values_mut())
    }
}

impl<T> Index<HostId> for ByHost<T> {
    type Output = T;

    fn index(&self, host: HostId) -> &T {
        let usual = self.usual.as_ref().map(|(_, value)| value);
        self.own.get(&host).or(usual).expect("it is one of the hosts")
    }
}
