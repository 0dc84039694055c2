use std::time::Duration;

use paddlebench_netcode::*;
use proptest::prelude::*;
use proptest::sample::select;

use crate::network::{Game, ms};

const TICKS: u32 = 40;

/// A random tree with a delay per direction, and who plays on it.
#[derive(Clone, Debug)]
struct Case {
    parents: Vec<(prop::sample::Index, u64, u64)>,
    players: prop::sample::Index,
    policy: (&'static str, &'static str, u64),
    seed: u64,
}

fn cases() -> impl Strategy<Value = Case> {
    let parents = prop::collection::vec((any::<prop::sample::Index>(), 0..60u64, 0..60u64), 1..9);
    (
        parents,
        any::<prop::sample::Index>(),
        (select(&["all", "stale", "partial"]), select(&["paper", "tails"]), 1..4u64),
        any::<u64>(),
    )
        .prop_map(|(parents, players, policy, seed)| Case { parents, players, policy, seed })
}

impl Case {
    fn play(&self, timeout: impl Fn(Duration) -> Duration) -> (Game, Duration) {
        let hosts = self.parents.len() + 1;
        let edge = |(child, parent): (u16, &(prop::sample::Index, _, _))| {
            (HostId(parent.0.index(child.into()) as u16), HostId(child))
        };
        let delay = |from: HostId, to: HostId| {
            let (_, down, up) = self.parents[from.max(to).index() - 1];
            ms(if from < to { down } else { up })
        };
        let mut options = vec![
            ("tree", Value::Edges((1..).zip(&self.parents).map(edge).collect())),
            ("max_degree", Value::Count(9)),
            ("players", Value::Count(self.players.index(hosts) as u64 + 1)),
            ("flush", Value::word(self.policy.0)),
            ("queue", Value::word(self.policy.1)),
            ("predecessor_window", Value::Count(self.policy.2)),
        ];
        let tmax = Game::new("arrow", hosts, &options, &delay, 0).layout.tmax.unwrap();
        options.push(("flush_timeout", Value::Time(timeout(tmax))));
        let game = Game::new("arrow", hosts, &options, &delay, self.seed);
        (game.run(TICKS, |from, to| Some(delay(from, to))), tmax)
    }
}

fn chain(game: &Game, host: HostId) -> Vec<InputId> {
    let ordered = |(_, event): &(Time, Event)| match event {
        Event::Ordered(id) => Some(*id),
        _ => None,
    };
    game.events[host.index()].iter().filter_map(ordered).collect()
}

proptest! {
    #![proptest_config(crate::seeded(150))]

    #[test]
    fn all_messages_form_one_chain_in_each_senders_order(case in cases(), timeout in 0..200u64) {
        let (game, _) = case.play(|_| ms(timeout));
        let first = chain(&game, HostId(0));
        for &player in &game.layout.players {
            prop_assert_eq!(&chain(&game, player), &first);
            let own = first.iter().filter(|id| id.origin == player).map(|id| id.tick.0);
            prop_assert!(own.eq(0..TICKS));
        }
    }

    #[test]
    fn all_arrive_once_within_twice_tmax_and_the_timeout(case in cases(), timeout in 0..200u64) {
        let (game, tmax) = case.play(|_| ms(timeout));
        let mut all = chain(&game, HostId(0));
        all.sort();
        for &player in &game.layout.players {
            let mut deliveries = game.deliveries(player);
            deliveries.sort();
            prop_assert!(deliveries.iter().map(|delivery| &delivery.0).eq(&all));
            prop_assert!(deliveries.iter().all(|delivery| delivery.1 <= 2 * tmax + ms(timeout)));
        }
    }

    #[test]
    fn a_timeout_above_twice_tmax_forces_nothing(case in cases()) {
        let (game, tmax) = case.play(|tmax| 2 * tmax + ms(1));
        for &player in &game.layout.players {
            let deliveries = game.deliveries(player);
            prop_assert!(deliveries.iter().map(|delivery| delivery.0).eq(chain(&game, player)));
            prop_assert!(deliveries.iter().all(|(_, latency, forced)| !forced && *latency <= 2 * tmax));
        }
    }
}

#[test]
fn a_message_can_arrive_before_its_predecessor_on_perfect_links() {
    let options = [("flush_timeout", Value::Time(ms(0)))];
    let mut game = Game::new("arrow", 2, &options, &|_, _| ms(100), 0);
    assert_eq!(game.layout.hub, Some(HostId(0)));
    let out = &mut Outbox::default();
    game.peers[1].handle_tick(Time(0), Tick(0), out);
    game.peers[1].handle_tick(Time(10), Tick(1), out);
    game.peers[1].handle_timeout(Time(10), out);
    let id = InputId { origin: HostId(1), tick: Tick(1) };
    assert_eq!(out.events().last(), Some(&Event::Delivered { id, forced: true, tied: false }));
}
