//! The peer that runs beside users' programs. It is only ticked, which shows whether the machine
//! kept time.

use paddlebench_netcode::{HostId, Malformed, Outbox, Peer, Protocol, Tick, Time};

pub(super) static PROTOCOL: Protocol = Protocol::new("idle", |_| Box::new(Idle));

struct Idle;

impl Peer for Idle {
    fn handle_tick(&mut self, _: Time, _: Tick, _: &mut Outbox) {}

    fn handle_message(
        &mut self,
        _: Time,
        _: HostId,
        _: &[u8],
        _: &mut Outbox,
    ) -> Result<(), Malformed> {
        Err(Malformed)
    }
}
