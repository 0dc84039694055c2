use std::time::Duration;

use paddlebench_scenario::units;
use proptest::prelude::*;

use crate::format::EXAMPLE;
use crate::parse;

#[test]
fn a_file_reads_the_same_however_it_was_saved_or_spelled() {
    let utf16 = |unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{EXAMPLE}").encode_utf16().flat_map(unit).collect::<Vec<u8>>()
    };
    let mut variants = vec![utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)];
    variants.push([b"# 200 \xb5s\n", EXAMPLE.as_bytes()].concat());
    for (from, to) in [
        ("version", "\u{feff}version"),
        ("\n", "\r\n"),
        ("\n", "  \n"),
        ("    ", "\u{a0}\u{a0}\u{a0}\u{a0}"),
        ("protocol: arrow", "Protocol: ARROW"),
        ("client-server", "Client_Server"),
        ("flush_timeout", "flush-timeout"),
        ("40ms", "40 ms"),
        ("40ms", "0.04s"),
        ("0.2ms", "200us"),
        ("0.2ms", "200µs"),
        ("20Mbit", "20 Mbit/s"),
        ("20Mbit", "2.5MB/s"),
        ("1%", "1 %"),
        ("ms, 1", "ms,1"),
        ("[2, 4]", "[2,4]"),
        ("    jitter: 4ms\n", "    <<: &shaky { jitter: 4ms, delay: 1ms }\n"),
    ] {
        variants.push(EXAMPLE.replace(from, to).into_bytes());
    }
    for variant in variants {
        assert_eq!(parse(&variant).to_json(), parse(EXAMPLE).to_json());
    }
}

#[test]
fn anchors_and_merge_keys_share_settings() {
    let scenario = parse(
        "hosts: 2\nnetworks:\n  a: &a { delay: 5ms, loss: 1% }\n  b: { <<: *a, loss: 2% }\n  c: *a\n\
         workloads: [{ protocol: probe }]",
    );
    let [a, b, c] = [0, 1, 2].map(|index| scenario.networks[index].default_link());
    assert_eq!((a, a.delay, b.loss.fraction()), (c, b.delay, 0.02));
}

#[test]
fn a_name_is_what_was_typed() {
    let names = ["no", "1", "1.10", "007", "True", "0x1f", "東京", ".inf"];
    for hosts in [format!("[{}]", names.join(", ")), format!("{{ {}: }}", names.join(": , "))] {
        let scenario = parse(format!(
            "hosts: {hosts}\nnetworks: {{ 5: {{ links: [{{ from: no, to: 1.10 }}] }} }}\n\
             workloads: [{{ protocol: probe }}]"
        ));
        assert!(scenario.hosts.all().iter().map(|host| &host.name).eq(names));
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn what_we_write_reads_back_exactly(nanos in 0..86_400_000_000_000u64, bytes in 125..10_000_000_000u64) {
        let time = Duration::from_nanos(nanos);
        prop_assert_eq!(units::time(&units::show_time(time)), Ok(time));
        let rate = units::bitrate(&format!("{bytes}B/s")).unwrap();
        prop_assert_eq!(rate.bits_per_second(), 8 * bytes);
        prop_assert_eq!(units::bitrate(&units::show_bitrate(rate)), Ok(rate));
    }
}

#[test]
fn inventories_and_budgets_read_the_same_however_they_were_saved_or_spelled() {
    use paddlebench_scenario::{Budget, Inventory, Source};

    let scenario = parse(EXAMPLE);
    let inventory = |source: &Source| format!("{:?}", Inventory::parse(source).unwrap());
    let budgets = |source: &Source| {
        let budgets = Budget::parse_all(source, &scenario).unwrap();
        format!("{:?}", Vec::from_iter(budgets.into_iter().map(|it| (it.requirement, it.selector))))
    };
    type Reader<'a> = &'a dyn Fn(&Source) -> String;
    let files: [(&str, Reader); 2] = [
        (
            "hosts:\n  no: { ssh: a.example, node_selector: { disk: ssd } }\n  1: { ssh: a.example }\n  東京: b.example\n",
            &inventory,
        ),
        (
            "budgets:\n  - require: latency_p99 < 40ms\n    where: { protocol: arrow, flush_timeout: 50ms }\n",
            &budgets,
        ),
    ];
    for (clean, read) in files {
        let spellings = [
            ("\n", "\r\n"),
            ("\n", "  \n"),
            ("hosts", "\u{feff}HOSTS"),
            ("budgets", "\u{feff}Budgets"),
            ("node_selector", "Node-Selector"),
            ("1: { ssh: a.example }", "1: { <<: &vm { ssh: a.example } }"),
            ("protocol: arrow, flush_timeout", "<<: { Protocol: ARROW }, flush-timeout"),
            ("latency_p99 < 40ms", "Latency-P99<0.04 s"),
            ("50ms", "50000µs"),
        ];
        let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for variant in spellings
            .map(|(from, to)| clean.replace(from, to).into_bytes())
            .into_iter()
            .chain([utf16])
        {
            assert_eq!(
                read(&Source::new("f", &variant)),
                read(&Source::new("f", clean.as_bytes()))
            );
        }
    }
}

#[test]
fn windows_1252_reads_and_a_quoted_no_break_space_is_kept() {
    let text = b"name: caf\xe9\nhosts:\xa02\nnetworks: { n: { delay: 500\xb5s } }
workloads: { protocol: command, command: [echo, 'a\xa0b', \"c\xa0d\"] }";
    let scenario = crate::parse(text);
    assert_eq!((&scenario.name[..], scenario.hosts.count()), ("café", 2));
    assert_eq!(scenario.points[0].programs()[0].command, ["echo", "a\u{a0}b", "c\u{a0}d"]);
}
