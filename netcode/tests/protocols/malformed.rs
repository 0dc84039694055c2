use paddlebench_netcode::*;
use proptest::prelude::*;

use crate::network::{Game, ms};

proptest! {
    #![proptest_config(crate::seeded(1000))]

    /// Small bytes make messages that decode but make no sense.
    #[test]
    fn a_peer_plays_on_after_any_bytes(
        messages in prop::collection::vec(prop::collection::vec(prop_oneof![4 => 0..5u8, 1 => any::<u8>()], 0..40), 1..8),
    ) {
        for protocol in PROTOCOLS {
            let mut game = Game::new(protocol.name, 3, &[], &|_, _| ms(1), 1);
            let out = &mut Outbox::default();
            for (me, from) in [(0, 1), (1, 0)] {
                let peer = &mut game.peers[me];
                for bytes in &messages {
                    let _ = peer.handle_message(Time(0), HostId(from), bytes, out);
                }
                peer.handle_timeout(Time(i64::MAX / 2), out);
                peer.handle_tick(Time(i64::MAX / 2), Tick(0), out);
            }
            let sent = Event::Sent(InputId { origin: HostId(1), tick: Tick(0) });
            prop_assert!(out.events().contains(&sent));
        }
    }
}
