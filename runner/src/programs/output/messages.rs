//! The messages that programs say they have sent, by id.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use paddlebench_control::Phase;
use paddlebench_netcode::{HostId, Tick, Time};
use paddlebench_scenario::{Diagnostic, Hosts, Trial};

use super::reader::quote;

/// Each is kept to the trial's end, in about 200 bytes.
const MAX_MESSAGES: usize = 5_000_000;

type Receivers = Rc<[HostId]>;
/// A sender, and its `to`.
type Addressing = (HostId, Option<Vec<String>>);

pub(super) struct Messages<'a> {
    hosts: &'a Hosts,
    /// Each program's host and role.
    roles: Vec<(HostId, Option<&'a str>)>,
    /// The hosts whose program can report a delivery.
    receivers: BTreeSet<HostId>,
    /// The messages with each id, and whether any delivery of that id named no sender.
    by_id: HashMap<String, (Vec<Message>, bool)>,

    receiver_lists: BTreeMap<Addressing, Rc<[HostId]>>,
    sent: BTreeMap<HostId, Tick>,
    /// By sender, the number of its first message since it was last restarted.
    restarts: BTreeMap<HostId, Tick>,
    total: usize,
}

pub(super) struct Message {
    pub(super) from: HostId,
    /// Its position among its sender's messages, which defines the true order.
    pub(super) number: Tick,
    pub(super) due: Time,
    pub(super) phase: Phase,
    pub(super) is_confirmed: bool,
    to: Rc<[HostId]>,
    /// Whether it was delivered at each host of `to`, and then at its sender.
    reached: Box<[bool]>,
}

impl Message {
    /// Marks it as delivered at `host`. Returns false for a second delivery, or for a host that it
    /// was not sent to, such as a relay.
    pub(super) fn reach(&mut self, host: HostId) -> bool {
        let place =
            if host == self.from { Ok(self.to.len()) } else { self.to.binary_search(&host) };
        place.is_ok_and(|place| !std::mem::replace(&mut self.reached[place], true))
    }
}

impl<'a> Messages<'a> {
    pub(super) fn new(trial: &'a Trial<'a>) -> Self {
        let hosts = &trial.scenario.hosts;
        let instances = trial.point.instances(hosts);
        let roles =
            instances.iter().map(|(host, program)| (*host, program.role.as_deref())).collect();
        let receivers = instances.iter().filter(|it| !it.1.is_plain()).map(|it| it.0).collect();
        let (by_id, receiver_lists, sent, restarts, total) = Default::default();
        Self { hosts, roles, receivers, by_id, receiver_lists, sent, restarts, total }
    }

    pub(super) fn note_restart(&mut self, host: HostId) {
        self.restarts.insert(host, self.sent.get(&host).copied().unwrap_or_default());
    }

    pub(super) fn host(&self, name: &str) -> Result<HostId, String> {
        self.hosts.find(name).map_err(|fault| format!("names an {fault}"))
    }

    /// Records a send, and returns its number and its receivers. Sending an id again to the same receivers is a
    /// retransmission, which returns `None`.
    pub(super) fn send(
        &mut self,
        from: HostId,
        id: String,
        to: Option<Vec<String>>,
        due: Time,
        phase: Phase,
    ) -> Result<Option<(Tick, Receivers)>, String> {
        let key = (from, to);
        let to = match self.receiver_lists.get(&key) {
            Some(known) => known.clone(),
            None => self.resolve_receivers(from, key.1.as_deref())?,
        };
        self.receiver_lists.entry(key).or_insert_with(|| to.clone());
        // A program that was restarted may count its ids from the beginning.
        if let Some((restart, (sends, _))) = self.restarts.get(&from).zip(self.by_id.get_mut(&id)) {
            sends.retain(|it| it.from != from || it.number >= *restart || it.due == due);
        }
        let shown = || quote(id.as_bytes());
        match self
            .by_id
            .get(&id)
            .map(|(sends, unnamed)| (sends.iter().find(|it| it.from == from), *unnamed))
        {
            Some((Some(first), _))
                if to.iter().all(|host| first.to.binary_search(host).is_ok()) =>
            {
                return Ok(None);
            }
            Some((Some(_), _)) => {
                return Err(format!(
                    "sends `{}` again, to other hosts; list them all in one `to`",
                    shown()
                ));
            }
            Some((None, true)) if !self.by_id[&id].0.is_empty() => return Err(ambiguity(&id)),
            _ if self.total == MAX_MESSAGES => {
                return Err(format!("is over the limit of {MAX_MESSAGES} messages in a trial"));
            }
            _ => self.total += 1,
        }
        let count = self.sent.entry(from).or_default();
        let (number, reached) =
            (std::mem::replace(count, count.next()), vec![false; to.len() + 1].into());
        let (sends, _) = self.by_id.entry(id).or_insert_with(|| (Vec::with_capacity(1), false));
        sends.push(Message {
            from,
            number,
            due,
            phase,
            is_confirmed: false,
            to: to.clone(),
            reached,
        });
        Ok(Some((number, to)))
    }

    pub(super) fn find(
        &mut self,
        id: &str,
        from: Option<HostId>,
    ) -> Result<Option<&mut Message>, String> {
        let Some((sends, unnamed)) = self.by_id.get_mut(id) else { return Ok(None) };
        *unnamed |= from.is_none();
        if from.is_none() && sends.len() > 1 {
            return Err(ambiguity(id));
        }
        Ok(sends.iter_mut().find(|message| from.is_none_or(|from| from == message.from)))
    }

    fn resolve_receivers(
        &self,
        from: HostId,
        names: Option<&[String]>,
    ) -> Result<Rc<[HostId]>, String> {
        let mut hosts =
            BTreeSet::from_iter(self.receivers.iter().copied().filter(|_| names.is_none()));
        for name in names.unwrap_or_default() {
            let is_named = |(host, role): &&(HostId, Option<&str>)| {
                self.hosts.name(*host) == name || *role == Some(name)
            };
            let named: Vec<HostId> =
                self.roles.iter().filter(is_named).map(|(host, _)| *host).collect();
            if named.is_empty() {
                let known = self
                    .roles
                    .iter()
                    .flat_map(|(host, role)| [Some(self.hosts.name(*host)), *role]);
                return Err(format!(
                    "names an {}",
                    Diagnostic::unknown("host or role", name, BTreeSet::from_iter(known.flatten()))
                ));
            }
            hosts.extend(named);
        }
        Ok(hosts
            .into_iter()
            .filter(|host| *host != from && self.receivers.contains(host))
            .collect())
    }
}

fn ambiguity(id: &str) -> String {
    format!(
        "uses the id `{}`, which two hosts sent; make ids unique, or deliver with `from`",
        quote(id.as_bytes())
    )
}
