use paddlebench_scenario::{Figures, Measurement, Source};

use crate::assert_says;

/// Each has round trips of 40 ms, and loses 36%: a fifth each way.
#[test]
fn every_systems_ping_gives_the_same_link() {
    let replies = |first: usize, line: &str| -> String {
        let answered = (0..25).filter(|number| number % 3 != 0);
        answered.map(|number| line.replace('#', &(first + number).to_string()) + "\n").collect()
    };
    let linux = "25 packets transmitted, 16 received, 36% packet loss, time 24030ms
rtt min/avg/max/mdev = 40.000/40.000/40.000/0.000 ms\n";
    let outputs = [
        format!(
            "PING a.example (192.0.2.1) 56(84) bytes of data.\n{}From 192.0.2.9 icmp_seq=25 Destination Host Unreachable\n\n{linux}",
            replies(1, "[1766000000.1] 64 bytes from 192.0.2.1: icmp_seq=# ttl=57 time=40.0 ms")
        ),
        format!(
            "PING 192.0.2.1 (192.0.2.1): 56 data bytes\n{}25 packets transmitted, 16 packets received, 36.0% packet loss\n",
            replies(0, "64 bytes from 192.0.2.1: icmp_seq=# ttl=57 time=40.000 ms")
        ),
        replies(1, "64 octets de 192.0.2.1 : icmp_seq=# ttl=57 temps=40,0 ms")
            + "25 paquets transmis, 16 reçus, 36% packet loss\n",
        replies(0, "Antwort von 192.0.2.1: Bytes=32 Zeit=40ms TTL=57\r")
            + "    Pakete: Gesendet = 25, Empfangen = 16, Verloren = 9\r\n    (36% Verlust),\r\n    Minimum = 40ms, Maximum = 40ms, Mittelwert = 40ms\r\n",
        replies(0, "Reply from 2001:db8::1: time=40ms")
            + "    Packets: Sent = 25, Received = 16, Lost = 9 (36% loss),\n",
        linux.to_owned(),
    ];
    for output in outputs {
        let [link, _] = read(&output).unwrap().links();
        assert_eq!(
            (link.delay.as_micros(), link.loss.fraction(), link.burst),
            (20_000, 0.2, None),
            "{output}"
        );
    }
}

#[test]
fn output_with_no_reply_is_refused() {
    let silence = "3 packets transmitted, 0 received, 100% packet loss, time 2030ms";
    assert!(read(silence).err().unwrap().contains("no reply"));
}

#[test]
fn the_end_of_a_long_run_shows_no_loss_that_was_not_there() {
    let replies: String = (290..=300)
        .map(|n| format!("64 bytes from 192.0.2.1: icmp_seq={n} ttl=57 time=40 ms\n"))
        .collect();
    let output = replies + "300 packets transmitted, 300 received, 0% packet loss, time 299000ms";
    assert!(read(&output).unwrap().links()[0].loss.is_zero());
}

fn read(text: &str) -> Result<Measurement, String> {
    Measurement::read(&Source::new("ping.txt", text.as_bytes())).map_err(|error| error.to_string())
}

fn linux(numbers: impl IntoIterator<Item = u32>, time: impl Fn(u32) -> f64) -> String {
    let line = |n| format!("64 bytes from 192.0.2.1: icmp_seq={n} ttl=57 time={:.1} ms\n", time(n));
    numbers.into_iter().map(line).collect()
}

const WINDOWS_REPLY: &str = "Reply from 192.0.2.1: bytes=32 time=70ms TTL=57\n";

#[test]
fn where_lines_and_summary_differ_the_better_one_is_used_and_both_are_said() {
    let tail =
        linux(181..=200, |_| 30.0) + "200 packets transmitted, 150 received, 25% packet loss";
    let unreachable = WINDOWS_REPLY.repeat(6)
        + &"Reply from 198.51.100.1: Destination net unreachable.\n".repeat(2)
        + "\nPing statistics for 192.0.2.1:\n  Packets: Sent = 8, Received = 8, Lost = 0 (0% loss),";
    for (text, said) in
        [(tail, ["20 replies", "150 to 200"]), (unreachable, ["8 of 8", "2 of those"])]
    {
        let log = read(&text).unwrap();
        assert_eq!(log.figures().loss, 0.25);
        assert_says(&log.notes.join(" "), &said);
    }
}

#[test]
fn pings_in_flight_at_ctrl_c_are_not_lost_and_earlier_ones_are() {
    let ending = |sent: u32| {
        let percent = 100 * (sent - 36) / sent;
        format!(
            "^C\n{sent} packets transmitted, 36 received, {percent}% packet loss, time {}ms",
            200 * (sent - 1)
        )
    };
    // At five pings a second, a round trip of 300 ms leaves up to two in flight.
    for (sent, counted) in [(38, 36), (50, 48)] {
        assert_eq!(
            read(&(linux(1..=36, |_| 300.0) + &ending(sent))).unwrap().figures().count,
            counted
        );
    }
}

#[test]
fn losses_after_the_last_reply_count_with_no_summary() {
    let silence = String::from_iter((16..=20).map(|n| format!("no answer yet for icmp_seq={n}\n")));
    let timeouts = "Request timed out.\n".repeat(5);
    for text in [linux(1..=15, |_| 30.0) + &silence, WINDOWS_REPLY.repeat(15) + &timeouts] {
        assert_eq!(read(&text).unwrap().figures().loss, 0.25);
    }
}

#[test]
fn an_outage_is_a_burst() {
    let replies = WINDOWS_REPLY.repeat(30);
    let windows = format!("{replies}{}{replies}", "Request timed out.\n".repeat(15));
    for text in [windows, linux((1..=30).chain(46..=75), |_| 70.0)] {
        let log = read(&text).unwrap();
        assert_eq!(log.links()[0].burst.unwrap().packets(), 15.0);
        let model = Figures::of_model(&log.links(), log.spacing());
        assert!((model.loss - 0.2).abs() < 0.02, "{}", model.loss);
    }
}

#[test]
fn a_sequence_may_wrap_around_and_a_duplicate_is_no_second_run() {
    let text = linux((65_530..=65_535).chain([0, 1, 3]), |_| 30.0)
        + "64 bytes from 192.0.2.1: icmp_seq=3 ttl=57 time=31 ms (DUP!)";
    let log = read(&text).unwrap();
    assert_eq!((log.figures().count, (log.figures().loss * 100.0).round()), (10, 10.0));
    assert!(!log.links()[0].duplicate.is_zero());
}

#[test]
fn a_second_run_is_refused_where_it_starts() {
    let (unix, windows) = (linux(1..=12, |_| 30.0), WINDOWS_REPLY.repeat(12));
    for text in [
        unix.repeat(2),
        format!("{unix}PING b.example (192.0.2.2) 56(84) bytes of data.\n{unix}"),
        format!("{windows}Pinging 192.0.2.1 with 32 bytes of data:\n{windows}"),
        windows.clone() + &windows.replace("2.1", "2.2"),
    ] {
        assert_says(&read(&text).err().unwrap(), &["ping.txt:13", "second run"]);
    }
}

#[test]
fn a_short_skewed_log_keeps_its_floor_and_its_median() {
    for count in [5, 20, 80] {
        // The quantiles of an exponential distribution, shuffled.
        let time =
            |n: u32| 35.0 - 15.0 * ((f64::from(n * 7 % count) + 0.5) / f64::from(count)).ln();
        let text = linux(1..=count, time);
        let log = read(&text).unwrap();
        let [measured, model] = [log.figures(), Figures::of_model(&log.links(), log.spacing())];
        assert!(model.minimum >= measured.minimum);
        let [wanted, median] = [&measured, &model].map(|it| it.percentiles.unwrap()[0]);
        assert!(
            median.abs_diff(wanted) < wanted / count.clamp(10, 30),
            "{count}: {median:?} for {wanted:?}"
        );
    }
}

#[test]
fn fpings_list_is_read_with_or_without_a_line_for_each_ping() {
    let list = "192.0.2.9 : 20.4 - 22.0 -\n";
    let lines = "192.0.2.9 : [0], 64 bytes, 20.4 ms (20.4 avg, 0% loss)\n192.0.2.9 : [2], 64 bytes, 22.0 ms (21.2 avg, 33% loss)\n\n";
    for text in [list.to_owned(), format!("{lines}{list}")] {
        let Figures { count, loss, minimum, .. } = read(&text).unwrap().figures();
        assert_eq!((count, loss, minimum.as_micros()), (4, 0.5, 20_400));
    }
}

#[test]
fn a_second_summary_is_refused() {
    let times = "round-trip min/avg/max/stddev = 18.1/18.6/19.4/0.3 ms\n";
    let counts = "20 packets transmitted, 20 packets received, 0.0% packet loss\n";
    let list = "a.example : 20.4 21.0\n";
    assert!(read(&[counts, times].concat()).is_ok());
    for parts in [&[times, counts][..], &[times, times], &[counts, times, times], &[list, list]] {
        assert_says(&read(&parts.concat()).err().unwrap(), &["a second run"]);
    }
}

#[test]
fn an_mtr_report_must_reach_its_target() {
    let figures = r#""Loss%": 0, "Snt": 30, "Best": 5, "Avg": 6, "Wrst": 7, "StDev": 0.3"#;
    let json = |hop| {
        format!(
            r#"{{ "report": {{ "mtr": {{ "dst": "203.0.113.80" }}, "hubs": [{{ "host": "{hop}", {figures} }}] }} }}"#
        )
    };
    let csv = |hop| {
        format!(
            "Mtr_Version,Host,Hop,Ip,Loss%,Snt,Best,Avg,Wrst\nMTR.0.95,203.0.113.80,1,{hop},0,30,5,6,7\n"
        )
    };
    for report in [&json as &dyn Fn(&'static str) -> String, &csv] {
        for (hop, notes) in [("203.0.113.80", 0), ("a.example (203.0.113.80)", 0), ("a.example", 1)]
        {
            assert_eq!(read(&report(hop)).unwrap().notes.len(), notes);
        }
        for hop in ["192.0.2.254", "a.example (192.0.2.254)"] {
            assert_says(&read(&report(hop)).err().unwrap(), &["short of its target 203.0.113.80"]);
        }
    }
}
