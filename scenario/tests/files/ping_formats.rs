//! Logs are written from a known link in each tool's format, and must give that link back.

use std::time::Duration;

use paddlebench_model::{Burst, Jitter, Link, Probability};
use paddlebench_scenario::{Figures, Measurement, Source};
use proptest::prelude::*;
use serde_json::json;

const PINGS: u32 = 1500;
const SECOND: Duration = Duration::from_secs(1);

/// A line for a reply and one for a loss, with `#` for the ping's number and `@` for its time; and
/// a summary, with `S`ent, `R`eceived, `L`ost and `P`ercent in braces. `~` stands for a byte of
/// some code page.
struct Format {
    header: &'static str,
    first: usize,
    reply: &'static str,
    loss: &'static str,
    summary: &'static str,
    decimals: usize,
}

const LINUX: Format = Format {
    header: "PING game.example (192.0.2.7) 56(84) bytes of data.",
    first: 1,
    reply: "64 bytes from 192.0.2.7: icmp_seq=# ttl=51 time=@ ms",
    loss: "",
    summary: "\n--- game.example ping statistics ---\n{S} packets transmitted, {R} received, {P}% packet loss",
    decimals: 2,
};
const WINDOWS: Format = Format {
    header: "\nPinging 192.0.2.7 with 32 bytes of data:",
    first: 0,
    reply: "Reply from 192.0.2.7: bytes=32 time=@ms TTL=51",
    loss: "Request timed out.",
    summary: "\nPing statistics for 192.0.2.7:\n    Packets: Sent = {S}, Received = {R}, Lost = {L} ({P}% loss),",
    decimals: 0,
};
const FORMATS: [Format; 12] = [
    LINUX,
    Format { loss: "no answer yet for icmp_seq=#", ..LINUX },
    Format { loss: "From 198.51.100.1 icmp_seq=# Destination Host Unreachable", ..LINUX },
    Format {
        header: "PING game.example (192.0.2.7): 56 data bytes",
        first: 0,
        loss: "Request timeout for icmp_seq #",
        summary: "{S} packets transmitted, {R} packets received, {P}% packet loss",
        ..LINUX
    },
    Format {
        header: "PING 192.0.2.7 (192.0.2.7): 56 data bytes",
        first: 0,
        reply: "64 bytes from 192.0.2.7: seq=# ttl=51 time=@ ms",
        ..LINUX
    },
    Format {
        header: "",
        first: 0,
        reply: "192.0.2.7 : [#], 64 bytes, @ ms (40.0 avg, 0% loss)",
        loss: "192.0.2.7 : [#], timed out (40.0 avg, 3% loss)",
        summary: "\n192.0.2.7 : xmt/rcv/%loss = {S}/{R}/{P}%",
        decimals: 2,
    },
    WINDOWS,
    Format { reply: "Reply from 2001:db8::7: time=@ms", loss: "General failure.", ..WINDOWS },
    Format {
        header: "Envoi d'une requ~te 'Ping'  192.0.2.7 avec 32 octets de donn~es~:",
        reply: "R~ponse de 192.0.2.7~: octets=32 temps=@ ms TTL=51",
        loss: "D~lai d'attente de la demande d~pass~.",
        summary: "\nStatistiques Ping pour 192.0.2.7:\n    Paquets~: envoy~s = {S}, re~us = {R}, perdus = {L} (perte {P}%),",
        ..WINDOWS
    },
    Format {
        header: "~~~~~ ~~~~~~~~ ~ 192.0.2.7 ~~ ~ 32 ~~~~~~~ ~~~~~~:",
        reply: "~~~~~ ~~ 192.0.2.7: ~~~~~ ~~~~=32 ~~~~~=@~~ TTL=51",
        loss: "~~~~~~~~ ~~~~~~~~ ~~~~~~~~ ~~~ ~~~~~~~.",
        summary: "\n~~~~~~~~~~ Ping ~~~ 192.0.2.7:\n    ~~~~~~~: ~~~~~~~~~~ = {S}, ~~~~~~~~ = {R}, ~~~~~~~~ = {L}\n    ({P}% ~~~~~~)",
        ..WINDOWS
    },
    Format {
        header: "192.0.2.7 に ping を送信しています 32 バイトのデータ:",
        reply: "192.0.2.7 からの応答: バイト数 =32 時間 =@ms TTL=51",
        loss: "要求がタイムアウトしました。",
        summary: "\n192.0.2.7 の ping 統計:\n    パケット数: 送信 = {S}、受信 = {R}、損失 = {L} ({P}% の損失)、",
        ..WINDOWS
    },
    Format {
        header: "正在 Ping 192.0.2.7 具有 32 字节的数据:",
        reply: "来自 192.0.2.7 的回复: 字节=32 时间=@ms TTL=51",
        loss: "请求超时。",
        summary: "\n192.0.2.7 的 Ping 统计信息:\n    数据包: 已发送 = {S}，已接收 = {R}，丢失 = {L} ({P}% 丢失)，",
        ..WINDOWS
    },
];

/// As `jiff` formats them. The logs cross a midnight and a new year.
const STAMPS: [&str; 7] = [
    "",
    "[%s.000250] ",
    "%Y-%m-%d %H:%M:%S ",
    "%Y-%m-%dT%H:%M:%S+01:00: ",
    "%a %b %e %H:%M:%S UTC %Y: ",
    "%d.%m.%Y %H:%M:%S - ",
    "%m/%d/%Y %I:%M:%S %p - ",
];

/// Each ping's delay up and down, as far as it came.
fn pings(links: [Link; 2], seed: u64) -> Vec<[Option<Duration>; 2]> {
    let [up, down] = [0, 1].map(|way| {
        let mut delays = vec![None; PINGS as usize];
        for (at, delay) in links[way].probe(PINGS, SECOND, 0, seed + way as u64).arrivals {
            delays[at as usize] = Some(delay);
        }
        delays
    });
    up.into_iter().zip(down).map(|(up, down)| [up, up.and(down)]).collect()
}

fn round_trips(link: Link, seed: u64) -> Vec<Option<f64>> {
    let sum = |[up, down]: [Option<Duration>; 2]| Some((up? + down?).as_secs_f64() * 1e3);
    let mut times = Vec::from_iter(pings([link; 2], seed).into_iter().map(sum));
    // With no summary, nothing shows a loss at either end of a log.
    for end in [0, times.len() - 1] {
        times[end] = Some(2e3 * link.delay.as_secs_f64());
    }
    times
}

fn log(format: &Format, times: &[Option<f64>], stamp: &str, has_summary: bool) -> Vec<u8> {
    let mut lines = vec![format.header.to_owned()];
    for (at, time) in times.iter().enumerate() {
        let line = match time {
            Some(time) => format.reply.replace('@', &format!("{time:.*}", format.decimals)),
            None if format.loss.is_empty() => continue,
            None => format.loss.to_owned(),
        };
        let sent = jiff::Timestamp::from_second(1_798_761_000 + at as i64).unwrap();
        let number = (format.first + at).to_string();
        lines.push(format!("{}{}", sent.strftime(stamp), line.replace('#', &number)));
    }
    let (sent, received) = (times.len(), times.iter().flatten().count());
    let mut summary = format.summary.to_owned();
    let lost = sent - received;
    for (key, number) in
        [("{S}", sent), ("{R}", received), ("{L}", lost), ("{P}", 100 * lost / sent)]
    {
        summary = summary.replace(key, &number.to_string());
    }
    lines.extend(has_summary.then_some(summary));
    lines.join("\r\n").bytes().map(|byte| if byte == b'~' { 0xe0 } else { byte }).collect()
}

fn link() -> impl Strategy<Value = Link> {
    let distribution = prop::sample::select(vec![Jitter::Normal, Jitter::Pareto]);
    (10..150u64, 0.0..0.2, distribution, 0.0..0.1, any::<bool>()).prop_map(
        |(millis, spread, distribution, loss, is_bursty)| {
            let delay = Duration::from_millis(millis);
            Link {
                delay,
                jitter: delay.mul_f64(spread),
                distribution,
                loss: Probability::new(if is_bursty { 0.05 + loss } else { loss }).unwrap(),
                burst: Burst::new(5.0).filter(|_| is_bursty),
                ..Link::default()
            }
        },
    )
}

fn read(text: impl AsRef<[u8]>) -> Measurement {
    Measurement::read(&Source::new("log", text.as_ref())).unwrap_or_else(|error| panic!("{error}"))
}

/// Delay within 2% and the log's rounding, and loss exactly that of this draw.
fn assert_fits(log: &Measurement, link: Link, times: &[Option<f64>]) -> Link {
    let [fitted, _] = log.links();
    let lost = times.iter().filter(|time| time.is_none()).count() as f64 / times.len() as f64;
    assert!((1.0 - (1.0 - fitted.loss.fraction()).powi(2) - lost).abs() < 1e-3, "{fitted:?}");
    let slack = link.delay / 50 + SECOND / 4000;
    assert!(fitted.delay.abs_diff(link.delay) <= slack, "{fitted:?}");
    assert!(fitted.jitter.abs_diff(link.jitter) <= link.jitter / 3 + slack / 2, "{fitted:?}");
    let fastest = times.iter().flatten().fold(f64::MAX, |a, b| a.min(*b));
    let model = Figures::of_model(&log.links(), SECOND);
    assert!(model.minimum.as_secs_f64() * 1e3 > fastest - 0.51, "{:?} {fastest}", model.minimum);
    fitted
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2, ..crate::seeded() })]

    #[test]
    fn every_ping_gives_its_link_back(link in link(), seed in 0..1000u64) {
        let times = round_trips(link, seed);
        for (at, format) in FORMATS.iter().enumerate() {
            let plain = read(log(format, &times, "", true));
            let fitted = assert_fits(&plain, link, &times);
            prop_assert_eq!(fitted.burst.is_some(), link.burst.is_some(), "format {}", at);
            prop_assert!(fitted.burst.is_none_or(|it| (3.5..7.5).contains(&it.packets())));
            for (stamp, has_summary) in STAMPS.iter().flat_map(|it| [(it, true), (it, false)]) {
                let other = read(log(format, &times, stamp, has_summary));
                let [figures, wanted] = [&other, &plain].map(|it| it.figures());
                prop_assert_eq!(
                    (figures.count, figures.loss, figures.burst, figures.percentiles, other.notes.len()),
                    (PINGS, wanted.loss, wanted.burst, wanted.percentiles, 0),
                    "format {}, stamp {}, summary {}", at, stamp, has_summary
                );
            }
        }
    }

    #[test]
    fn the_last_hop_of_mtr_gives_its_link_back(link in link(), seed in 0..1000u64) {
        let times = round_trips(link, seed);
        let answered = Vec::from_iter(times.iter().flatten().copied());
        let mean = answered.iter().sum::<f64>() / answered.len() as f64;
        let variance = answered.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / answered.len() as f64;
        let [best, worst] = [f64::min, f64::max].map(|pick| answered.iter().copied().reduce(pick).unwrap());
        let (loss, deviation) = (100.0 - 100.0 * answered.len() as f64 / f64::from(PINGS), variance.sqrt());
        let csv = format!(
            "Mtr_Version,Start_Time,Status,Host,Hop,Ip,Loss%,Snt, ,Last,Avg,Best,Wrst,StDev,
MTR.0.95,1798761000,OK,game.example,1,???,100.00,{PINGS},{PINGS},0.00,0.00,0.00,0.00,0.00
MTR.0.95,1798761000,OK,game.example,2,192.0.2.7,{loss:.2},{PINGS},0,{mean:.2},{mean:.2},{best:.2},{worst:.2},{deviation:.2}"
        );
        let json = json!({ "report": { "mtr": { "dst": "game.example" }, "hubs": [
            { "count": 1, "Loss%": 60.0, "Snt": PINGS, "Avg": 2.0, "Best": 1.0, "Wrst": 3.0, "StDev": 0.3 },
            { "count": 2, "Loss%": loss, "Snt": PINGS, "Avg": mean, "Best": best, "Wrst": worst, "StDev": deviation },
        ] } });
        for text in [csv, json.to_string()] {
            assert_fits(&read(text), link, &times);
        }
    }

    #[test]
    fn irtt_gives_each_direction_back(links in [link(), link()], seed in 0..1000u64) {
        let pings = pings(links, seed);
        let trip = |ping: &[Option<Duration>; 2]| match ping.map(|it| it.map(|it| it.as_nanos() as u64)) {
            [None, _] => json!({ "lost": "true_up", "delay": {} }),
            [_, None] => json!({ "lost": "true_down", "delay": {} }),
            [Some(up), Some(down)] => json!({ "lost": "false", "delay": { "send": up, "receive": down, "rtt": up + down } }),
        };
        let log = read(json!({ "round_trips": Vec::from_iter(pings.iter().map(trip)) }).to_string());
        let mut offered = f64::from(PINGS);
        for (way, fitted) in log.links().into_iter().enumerate() {
            let arrived = pings.iter().filter(|ping| ping[way].is_some()).count() as f64;
            prop_assert!((fitted.loss.fraction() - (1.0 - arrived / offered)).abs() < 1e-3);
            prop_assert!(fitted.delay.abs_diff(links[way].delay) < links[way].delay / 40);
            offered = arrived;
        }
    }
}
