use paddlebench_netcode::*;
use proptest::prelude::*;

use crate::network::{Game, RATE, ms};

#[test]
fn an_input_takes_two_hops_and_the_wait_for_a_snapshot() {
    let game = Game::new("client-server", 3, &[], &|_, _| ms(30), 1).run(120, |_, _| Some(ms(30)));
    let deliveries = game.deliveries(HostId(2));
    assert!(deliveries.len() > 220);
    for (id, latency, _) in deliveries {
        assert!((ms(60)..=ms(110)).contains(&latency), "{id:?} took {latency:?}");
    }
    assert!(game.deliveries(HostId(0)).is_empty());
}

proptest! {
    #![proptest_config(crate::seeded(60))]

    #[test]
    fn over_a_lossy_reordering_link_inputs_arrive_once_and_in_order(seed: u64, loss in 0.0..0.3) {
        let options = [("transport", Value::word("udp"))];
        let mut draws = (0..).map(|draw| Seed(seed).derive("link", draw).fraction());
        let mut draw = || draws.next().unwrap();
        let link = |_, _| (draw() >= loss).then(|| (8 * RATE.period()).mul_f64(draw()));
        let game = Game::new("client-server", 4, &options, &|_, _| ms(0), seed).run(240, link);
        for &receiver in &game.layout.players {
            for &sender in &game.layout.players {
                let all = game.deliveries(receiver).into_iter().map(|delivery| delivery.0);
                let ticks: Vec<u32> = all.filter(|id| id.origin == sender).map(|id| id.tick.0).collect();
                prop_assert!(ticks.len() > 180);
                prop_assert!(ticks.iter().copied().eq(0..ticks.len() as u32));
            }
        }
    }
}
