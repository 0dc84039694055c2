//! Writing a protocol of your own.
//!
//! A protocol is a [`Peer`] on each host: a state machine that is told of ticks and messages, and
//! puts what it sends and observes in an [`Outbox`]. It does no I/O and reads no clock, so the
//! same code runs on every transport, on every back end and in the simulator.
//!
//! ```no_run
//! use paddlebench::protocol::*;
//!
//! /// Sends each input straight to every other player.
//! struct Direct(Setup);
//!
//! impl Peer for Direct {
//!     fn handle_tick(&mut self, _: Time, tick: Tick, out: &mut Outbox) {
//!         let id = InputId { origin: self.0.me, tick };
//!         out.report(Event::Sent(id));
//!         out.report(Event::Delivered { id, forced: false, tied: false });
//!         out.send(self.0.layout.neighbours(self.0.me), &id, 0);
//!     }
//!
//!     fn handle_message(
//!         &mut self,
//!         _: Time,
//!         _from: HostId,
//!         bytes: &[u8],
//!         out: &mut Outbox,
//!     ) -> Result<(), Malformed> {
//!         out.report(Event::Delivered { id: decode(bytes)?, forced: false, tied: false });
//!         Ok(())
//!     }
//! }
//!
//! static DIRECT: Protocol = Protocol::new("direct", |setup| Box::new(Direct(setup.clone())));
//!
//! fn main() -> Result<std::process::ExitCode, RegisterError> {
//!     paddlebench::register(&DIRECT)?;
//!     Ok(paddlebench::main())
//! }
//! ```

use paddlebench_netcode::PROTOCOLS;
pub use paddlebench_netcode::{
    Delays, Event, HostId, InputId, Layout, Malformed, OptionError, OptionKind, OptionSpec,
    Options, Outbox, Peer, Protocol, Rate, RegisterError, Seed, Setup, Tick, Time, Value, decode,
};
use paddlebench_results::folder::columns::is_column_taken;
use paddlebench_scenario::WorkloadKind;

/// Lets scenarios name this protocol. Call it before [`main`](crate::main), and before reading a
/// scenario or a results folder that uses the protocol.
///
/// It fails if the protocol's name is taken, or if an option would collide with another key or
/// column. Registering the same protocol again does nothing.
pub fn register(protocol: &'static Protocol) -> Result<(), RegisterError> {
    let built_in = Vec::from_iter(
        PROTOCOLS.iter().flat_map(|known| known.options()).chain(WorkloadKind::Programs.options()),
    );
    let is_new = |spec: &&OptionSpec| !built_in.iter().any(|known| known.key == spec.key);
    if let Some(spec) = protocol.options().filter(is_new).find(|spec| is_column_taken(spec)) {
        let cause = format!("the results already have a column for `{}`", spec.key);
        return Err(RegisterError::new(protocol, cause));
    }
    protocol
        .register(WorkloadKind::Programs.name(), &Vec::from_iter(WorkloadKind::Programs.options()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(name: &'static str, key: &'static str, kind: OptionKind) -> String {
        let options = vec![OptionSpec { key, kind, default: |_, _, _| None }].leak();
        let protocol = Protocol::new(name, |_| unreachable!()).with_options(options);
        register(Box::leak(Box::new(protocol))).unwrap_err().cause
    }

    #[test]
    fn a_name_or_an_option_that_would_collide_is_refused() {
        use OptionKind::{Switch, Time};
        assert_eq!(refusal("client_server", "x", Switch), "another protocol has that name");
        assert_eq!(refusal("command", "x", Switch), "another protocol has that name");
        assert_eq!(
            refusal("p", "reliable", Time),
            "`command` has an option `reliable` of another kind"
        );
        assert_eq!(refusal("a,b", "x", Switch), "its name must be a lower-case word");
        assert_eq!(refusal("p", "players", Switch), "a workload already has the key `players`");
        assert_eq!(refusal("p", "flush", Switch), "`arrow` has an option `flush` of another kind");
        for (key, kind) in [("valid", Switch), ("latency_p50", Time), ("custom_x_max", Switch)] {
            assert_eq!(
                refusal("p", key, kind),
                format!("the results already have a column for `{key}`")
            );
        }
    }
}
