use paddlebench_scenario::{Source, link_of_ping};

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
        let link = link_of_ping(&Source::new("ping.txt", output.as_bytes())).unwrap();
        assert_eq!(
            (link.delay.as_micros(), link.loss.fraction(), link.burst),
            (20_000, 0.2, None),
            "{output}"
        );
    }
}

#[test]
fn output_with_no_reply_is_refused() {
    let silence = b"3 packets transmitted, 0 received, 100% packet loss, time 2030ms";
    assert!(
        link_of_ping(&Source::new("ping.txt", silence))
            .unwrap_err()
            .to_string()
            .contains("no reply")
    );
}

#[test]
fn the_end_of_a_long_run_shows_no_loss_that_was_not_there() {
    let replies: String = (290..=300)
        .map(|n| format!("64 bytes from 192.0.2.1: icmp_seq={n} ttl=57 time=40 ms\n"))
        .collect();
    let output = replies + "300 packets transmitted, 300 received, 0% packet loss, time 299000ms";
    assert!(link_of_ping(&Source::new("ping.txt", output.as_bytes())).unwrap().loss.is_zero());
}
