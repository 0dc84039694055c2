//! The messages that programs say they have sent, and what has become of each. A program is known by
//! its position among the trial's instances.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use paddlebench_control::Phase;
use paddlebench_netcode::{HostId, Tick, Time};
use paddlebench_scenario::{Diagnostic, Hosts, Trial};

use super::line::MessageId;
use super::reader::quote;

/// Each is kept to the trial's end, in about 300 bytes and 8 more for each receiver.
const MAX_MESSAGES: usize = 5_000_000;
const MAX_STAGE_NAMES: usize = 16;
const NEVER: Time = Time(i64::MIN);

pub(super) type Receivers = Rc<[usize]>;
/// A sequence's position, and that of a message in it.
pub(super) type Place = (usize, usize);

pub(super) struct Messages<'a> {
    hosts: &'a Hosts,
    /// Each program's host and role.
    programs: Vec<(HostId, Option<&'a str>)>,
    pub(super) sequences: Vec<Sequence>,
    /// The position of each, by its program and its `sender`.
    positions: HashMap<(usize, Option<String>), usize>,
    /// The messages with each id, and whether any line about that id named no host.
    by_id: HashMap<Rc<MessageId>, (Vec<Place>, bool)>,
    /// By a program and its `to`.
    receiver_lists: BTreeMap<(usize, Option<Vec<String>>), Receivers>,
    /// For each program, how many messages it has sent, and how many it had when it was last restarted.
    sent: Vec<[Tick; 2]>,
    total: usize,
    pub(super) stage_names: Vec<String>,
}

/// The messages of one program with one `sender`, in order. A later one can supersede the earlier.
pub(super) struct Sequence {
    pub(super) from: usize,
    pub(super) messages: Vec<Message>,
    /// How many of them have been superseded at each end.
    superseded: BTreeMap<End, usize>,
    /// The id that last superseded them there.
    latest: BTreeMap<End, Rc<MessageId>>,
}

/// Where a message's time is taken.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum End {
    /// At its delivery by this program.
    At(usize),
    Confirmation,
}

pub(super) struct Message {
    pub(super) id: Rc<MessageId>,
    /// Its position among its program's messages, which defines the true order.
    pub(super) number: Tick,
    pub(super) due: Time,
    pub(super) phase: Phase,
    /// The programs that it may be for, and whether its sender named them.
    pub(super) to: Receivers,
    pub(super) is_to_given: bool,
    /// When each of those delivered it, then when its sender did, and when it was confirmed.
    reached: Box<[Time]>,
    pub(super) marks: Vec<Mark>,
}

/// A message has reached a stage.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    /// The position of its name.
    pub(super) stage: u8,
    pub(super) by: u16,
    /// On the clock of that program.
    pub(super) at: Time,
}

impl Message {
    /// When each receiver delivered it, if it did.
    pub(super) fn deliveries(&self) -> impl Iterator<Item = (usize, Option<Time>)> {
        self.to.iter().zip(&self.reached).map(|(to, at)| (*to, Some(*at).filter(|it| *it != NEVER)))
    }

    /// Returns false the second time, and for a program that it was not sent to, such as a relay.
    fn reach(&mut self, from: usize, end: End, at: Time) -> bool {
        let slot = match end {
            End::At(program) if program == from => Ok(self.to.len()),
            End::At(program) => self.to.binary_search(&program),
            End::Confirmation => Ok(self.to.len() + 1),
        };
        let time = slot.ok().map(|slot| &mut self.reached[slot]).filter(|it| **it == NEVER);
        time.map(|time| *time = at).is_some()
    }
}

impl<'a> Messages<'a> {
    pub(super) fn new(trial: &'a Trial<'a>) -> Self {
        let hosts = &trial.scenario.hosts;
        let programs = Vec::from_iter(
            trial.point.instances(hosts).iter().map(|(host, it)| (*host, it.role.as_deref())),
        );
        let (sequences, positions, by_id, receiver_lists, total, stage_names) = Default::default();
        let sent = vec![Default::default(); programs.len()];
        Self {
            hosts,
            programs,
            sequences,
            positions,
            by_id,
            receiver_lists,
            sent,
            total,
            stage_names,
        }
    }

    pub(super) fn note_restart(&mut self, program: usize) {
        self.sent[program][1] = self.sent[program][0];
    }

    pub(super) fn host(&self, name: &str) -> Result<HostId, String> {
        self.hosts.find(name).map_err(|fault| format!("names an {fault}"))
    }

    /// Records a send, and returns its receivers. Sending an id again to the same receivers is a
    /// retransmission, which returns `None`.
    pub(super) fn send(
        &mut self,
        from: usize,
        id: MessageId,
        to: Option<Vec<String>>,
        due: Time,
        phase: Phase,
    ) -> Result<Option<Receivers>, String> {
        let (is_to_given, key) = (to.is_some(), (from, to));
        let to = match self.receiver_lists.get(&key) {
            Some(known) => known.clone(),
            None => self.resolve_receivers(from, key.1.as_deref())?,
        };
        self.receiver_lists.entry(key).or_insert_with(|| to.clone());
        let (id, sequences, [number, restart]) =
            (Rc::new(id), &mut self.sequences, self.sent[from]);
        let (sends, is_unnamed) =
            self.by_id.entry(id.clone()).or_insert_with(|| (Vec::with_capacity(1), false));
        let own = |&(sequence, at): &Place| {
            Some(&sequences[sequence]).filter(|it| it.from == from).map(|it| &it.messages[at])
        };
        // A program that was restarted may count its ids from the beginning.
        sends.retain(|it| own(it).is_none_or(|it| it.number >= restart || it.due == due));
        match sends.iter().find_map(own) {
            Some(first) if to.iter().all(|it| first.to.binary_search(it).is_ok()) => {
                return Ok(None);
            }
            Some(_) => {
                return Err(format!(
                    "sends `{}` again, to other hosts; list them all in one `to`",
                    quote(id.to_string().as_bytes())
                ));
            }
            None if *is_unnamed && !sends.is_empty() => return Err(ambiguity(&id)),
            None if self.total == MAX_MESSAGES => {
                return Err(format!("is over the limit of {MAX_MESSAGES} messages in a trial"));
            }
            None => (self.total, self.sent[from][0]) = (self.total + 1, number.next()),
        }
        let position = *self.positions.entry((from, id.sender.clone())).or_insert_with(|| {
            sequences.push(Sequence {
                from,
                messages: Vec::new(),
                superseded: BTreeMap::new(),
                latest: BTreeMap::new(),
            });
            sequences.len() - 1
        });
        let (messages, reached) =
            (&mut sequences[position].messages, vec![NEVER; to.len() + 2].into());
        sends.push((position, messages.len()));
        messages.push(Message {
            id,
            number,
            due,
            phase,
            to: to.clone(),
            is_to_given,
            reached,
            marks: Vec::new(),
        });
        Ok(Some(to))
    }

    /// The message that a program on the host `from`, or else any, has sent with this id.
    pub(super) fn find(
        &mut self,
        id: &MessageId,
        from: Option<HostId>,
    ) -> Result<Option<Place>, String> {
        let Some((sends, is_unnamed)) = self.by_id.get_mut(id) else { return Ok(None) };
        *is_unnamed |= from.is_none();
        let host_of = |(sequence, _): &Place| self.programs[self.sequences[*sequence].from].0;
        let mut found =
            sends.iter().copied().filter(|it| from.is_none_or(|from| from == host_of(it)));
        match (found.next(), found.next()) {
            (only, None) => Ok(only),
            _ => Err(ambiguity(id)),
        }
    }

    pub(super) fn find_own(&self, id: &MessageId, program: usize) -> Option<Place> {
        self.by_id
            .get(id)?
            .0
            .iter()
            .copied()
            .find(|(sequence, _)| self.sequences[*sequence].from == program)
    }

    /// Notes that a message has got to an end, and with `supersedes` all before it too. Passes each that
    /// had not yet to `count`, in order, with its program.
    pub(super) fn reach(
        &mut self,
        (sequence, last): Place,
        end: End,
        supersedes: bool,
        at: Time,
        mut count: impl FnMut(usize, &Message),
    ) {
        let Sequence { from, messages, superseded, latest } = &mut self.sequences[sequence];
        let mut first = last;
        if supersedes {
            // State is repeated until newer comes, also once a restarted sender has used its id again.
            if latest
                .insert(end, messages[last].id.clone())
                .is_some_and(|it| it == messages[last].id)
            {
                return;
            }
            let covered = superseded.entry(end).or_default();
            first = std::mem::replace(covered, (last + 1).max(*covered)).min(last);
        }
        for message in &mut messages[first..=last] {
            if message.reach(*from, end, at) {
                count(*from, message);
            }
        }
    }

    /// Notes that a message has reached a stage in the program `by`. Only the first time counts.
    pub(super) fn mark(
        &mut self,
        (sequence, position): Place,
        name: &str,
        by: usize,
        at: Time,
    ) -> Result<(), String> {
        let stage =
            self.stage_names.iter().position(|it| it == name).unwrap_or(self.stage_names.len());
        if stage == MAX_STAGE_NAMES {
            return Err(format!("is over the limit of {MAX_STAGE_NAMES} names for a `stage`"));
        }
        self.stage_names.extend((stage == self.stage_names.len()).then(|| name.to_owned()));
        let (marks, mark) = (
            &mut self.sequences[sequence].messages[position].marks,
            Mark { stage: stage as u8, by: by as u16, at },
        );
        if marks.iter().all(|it| (it.stage, it.by) != (mark.stage, mark.by)) {
            marks.push(mark);
        }
        Ok(())
    }

    fn resolve_receivers(
        &self,
        from: usize,
        names: Option<&[String]>,
    ) -> Result<Receivers, String> {
        let names_of = |(host, role): &(HostId, Option<&'a str>)| {
            [Some(self.hosts.name(*host)), *role].into_iter().flatten()
        };
        let known = BTreeSet::from_iter(self.programs.iter().flat_map(names_of));
        if let Some(name) = names.unwrap_or_default().iter().find(|name| !known.contains(&name[..]))
        {
            return Err(format!("names an {}", Diagnostic::unknown("host or role", name, known)));
        }
        let is_named = |program: usize| {
            names.is_none_or(|names| {
                names_of(&self.programs[program]).any(|it| names.iter().any(|name| name == it))
            })
        };
        Ok((0..self.programs.len()).filter(|it| *it != from && is_named(*it)).collect())
    }
}

fn ambiguity(id: &MessageId) -> String {
    format!(
        "uses the id `{}`, which two programs sent; give each a `sender` of its own, or deliver with `from`",
        quote(id.to_string().as_bytes())
    )
}
