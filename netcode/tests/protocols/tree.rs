use std::time::Duration;

use paddlebench_netcode::*;

use crate::network::{RATE, ms};

fn layout(hosts: usize, tree: Value, delays: Delays) -> Result<Layout, OptionError> {
    let arrow = Protocol::named("arrow").unwrap();
    let mut options = Options::default();
    options.set("tree", tree);
    Ok(arrow.layout(&arrow.resolve(options, hosts, RATE)?, hosts, delays))
}

fn auto(hosts: usize, delays: Delays) -> Layout {
    let found = layout(hosts, Value::word("auto"), delays).unwrap();
    // Given back as edges it passes the checks: it spans, and keeps the degree limit.
    layout(hosts, Value::Edges(found.edges), delays).unwrap()
}

#[test]
fn on_equal_links_auto_takes_the_fewest_hops() {
    for (hosts, hops) in [(2, 1), (4, 2), (6, 3), (7, 4), (10, 4), (22, 6), (32, 8), (128, 12)] {
        assert_eq!(auto(hosts, &|_, _| ms(25)).tmax, Some(ms(25 * hops)), "{hosts} hosts");
    }
}

#[test]
fn auto_is_within_a_tenth_of_the_best_tree() {
    const HOSTS: u16 = 6;
    let pairs: Vec<_> =
        (0..HOSTS).flat_map(|b| (0..b).map(move |a| (HostId(a), HostId(b)))).collect();
    for seed in 0..25 {
        let place = |host: HostId, axis| Seed(seed).derive(axis, host.0.into()).fraction();
        let delay = |a, b| {
            let [x, y] = ["x", "y"].map(|axis| place(a, axis) - place(b, axis));
            Duration::from_secs_f64(x.hypot(y) / 10.0)
        };
        let subsets = (0u32..1 << pairs.len()).filter(|set| set.count_ones() == 5);
        let trees = subsets.filter_map(|set| {
            let edges = pairs.iter().enumerate().filter(|(bit, _)| set >> bit & 1 == 1);
            layout(6, Value::Edges(edges.map(|(_, edge)| *edge).collect()), &delay).ok()?.tmax
        });
        let (best, found) = (trees.min().unwrap(), auto(6, &delay).tmax.unwrap());
        assert!(found <= best.mul_f64(1.1), "seed {seed}: {found:?} against {best:?}");
    }
}

#[test]
fn lines_and_stars_have_their_own_tmax() {
    let tmax = |tree| layout(6, Value::word(tree), &|_, _| ms(10)).unwrap().tmax;
    assert_eq!((tmax("line"), tmax("star")), (Some(ms(50)), Some(ms(20))));
}

#[test]
fn a_cycle_or_too_high_a_degree_is_refused() {
    let refusal = |hosts, edges: &[(u16, u16)]| {
        let edges = edges.iter().map(|&(a, b)| (HostId(a), HostId(b))).collect();
        layout(hosts, Value::Edges(edges), &|_, _| ms(1)).unwrap_err()
    };
    assert!(refusal(4, &[(0, 1), (1, 2), (2, 0)]).cause.contains("not a tree"));
    assert_eq!(refusal(5, &[(0, 1), (0, 2), (0, 3), (0, 4)]).help, "set `max_degree: 4`");
}
