//! A timed thread: it sleeps until one of its engines is due or has packets, and runs all that are.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use mio::{Events, Poll, Registry, Token};
use paddlebench_control::Spin;
use paddlebench_netcode::Time;

use super::lateness::LatenessTracker;
use super::port::ReceiveBuffers;
use super::wake_timer::WakeTimer;
use super::{Deadlines, Engine, TOKENS, TUN};
use crate::clock;

pub(super) const WAKER: Token = Token(usize::MAX);
const TIMER: Token = Token(usize::MAX - 1);

/// Sockets that are served before timers get a turn.
const EVENTS: usize = 32;
/// A wake-up costs more than a tick does, so each further host on a thread adds this much to the
/// least time between two timers, up to a limit.
const TIMER_SPACING_PER_HOST: Duration = Duration::from_micros(2);
const MAX_TIMER_SPACING: Duration = Duration::from_micros(200);

pub(super) struct EventLoop {
    poll: Poll,
    registry: Arc<Registry>,
    events: Events,
    wake_timer: WakeTimer,
    lateness: LatenessTracker,
    /// These two are indexed by the engines' slots.
    engines: Vec<Option<Box<Engine>>>,
    deadlines: Vec<Deadlines>,
    /// Times and slots. An entry is stale unless its time is that slot's deadline.
    timers: BinaryHeap<Reverse<(Time, usize)>>,
    timer_spacing: Duration,
    last_timer: Time,
    /// The slots to run in this turn, each with the time since when.
    due: Vec<(Time, usize)>,
    buffers: ReceiveBuffers,
}

impl EventLoop {
    pub(super) fn new(poll: Poll) -> io::Result<Self> {
        Ok(Self {
            wake_timer: WakeTimer::new(&poll, TIMER)?,
            registry: Arc::new(poll.registry().try_clone()?),
            poll,
            events: Events::with_capacity(EVENTS),
            lateness: LatenessTracker::default(),
            engines: Vec::new(),
            deadlines: Vec::new(),
            timers: BinaryHeap::new(),
            timer_spacing: Duration::ZERO,
            last_timer: Time(0),
            due: Vec::new(),
            buffers: ReceiveBuffers::default(),
        })
    }

    pub(super) fn insert(&mut self, mut engine: Box<Engine>) -> io::Result<()> {
        let (slot, slots) = (engine.slot, self.engines.len().max(engine.slot + 1));
        engine.attach(Some(self.registry.clone()))?;
        self.engines.resize_with(slots, || None);
        self.deadlines.resize(slots, Deadlines::NONE);
        self.engines[slot] = Some(engine);
        self.schedule(slot);
        Ok(())
    }

    pub(super) fn remove(&mut self, slot: usize) -> io::Result<Box<Engine>> {
        let mut engine = self.engines[slot].take().ok_or(io::ErrorKind::NotFound)?;
        self.deadlines[slot] = Deadlines::NONE;
        engine.attach(None)?;
        Ok(engine)
    }

    pub(super) fn with_engine<T>(
        &mut self,
        slot: usize,
        task: impl FnOnce(&mut Engine) -> T,
    ) -> io::Result<T> {
        let engine = self.engines[slot].as_mut().ok_or(io::ErrorKind::NotFound)?;
        let outcome = task(engine);
        engine.advance();
        self.schedule(slot);
        Ok(outcome)
    }

    /// Gives the thread the busy-waiting of all its engines together.
    pub(super) fn adapt_to_engines(&mut self) {
        let (mut spin, mut count) = (Spin::default(), 0u32);
        for engine in self.engines.iter().flatten() {
            spin = Spin {
                lead: spin.lead.max(engine.spin.lead),
                share: spin.share + engine.spin.share,
            };
            count += 1;
        }
        self.lateness.set(spin);
        self.timer_spacing =
            MAX_TIMER_SPACING.min(TIMER_SPACING_PER_HOST * count.saturating_sub(1));
    }

    /// One iteration of the loop. Returns whether a control thread has queued a task.
    pub(super) fn turn(&mut self) -> io::Result<bool> {
        let now = clock::now();
        let wake = self.next_wake(now);
        self.wake_timer.wait(&mut self.poll, &mut self.events, wake)?;
        let woke = clock::now();
        if let Some(wake) = wake.filter(|wake| now < *wake && *wake <= woke) {
            self.lateness.note_timer(woke.since(wake));
            self.last_timer = woke;
        }

        // A packet has waited for the wake-up only if it alone woke the thread.
        let is_alone = self.events.iter().all(|event| event.token().0 % TOKENS == TUN);
        let mut waited =
            if is_alone { self.lateness.wake_latency(woke.since(now)) } else { Duration::ZERO };
        while let Some((due, slot)) = self.first_timer().filter(|(due, _)| *due <= woke) {
            self.deadlines[slot] = Deadlines::NONE;
            self.due.push((due, slot));
        }
        for event in &self.events {
            let slot = event.token().0 / TOKENS;
            if let Some(Some(engine)) = self.engines.get_mut(slot) {
                engine.handle_ready(event.token());
                if self.due.iter().all(|(_, other)| *other != slot) {
                    self.due.push((woke, slot));
                }
            }
        }
        // Spinning runs the next engine with nothing to do, so that it is in the cache when due.
        if self.due.is_empty()
            && self.lateness.is_spinning()
            && let Some((_, slot)) = self.first_timer()
        {
            self.due.push((woke, slot));
        }
        for position in 0..self.due.len() {
            let (due, slot) = self.due[position];
            if let Some(engine) = &mut self.engines[slot] {
                engine.run(due, std::mem::take(&mut waited), &mut self.buffers);
                self.schedule(slot);
            }
        }
        self.due.clear();
        Ok(self.events.iter().any(|event| event.token() == WAKER))
    }

    fn schedule(&mut self, slot: usize) {
        let Some(engine) = &self.engines[slot] else { return };
        let deadlines = engine.deadlines(clock::now());
        let previous = std::mem::replace(&mut self.deadlines[slot], deadlines);
        if ![previous.any, Deadlines::NEVER].contains(&deadlines.any) {
            self.timers.push(Reverse((deadlines.any, slot)));
        }
    }

    fn first_timer(&mut self) -> Option<(Time, usize)> {
        loop {
            let Reverse((due, slot)) = *self.timers.peek()?;
            if self.deadlines[slot].any == due {
                return Some((due, slot));
            }
            self.timers.pop();
        }
    }

    fn next_wake(&mut self, now: Time) -> Option<Time> {
        let first = self.first_timer().map(|(_, slot)| self.deadlines[slot]);
        let exact = first.map(|it| it.exact).filter(|it| *it != Deadlines::NEVER);
        let early = self.lateness.wake_for(now, exact);
        let wake = early.into_iter().fold(first?.any, Time::min);
        Some(if wake > now { wake.max(self.last_timer + self.timer_spacing) } else { wake })
    }
}
