//! The report in headless Chromium, driven over its DevTools pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::rig::TestDir;

struct Browser {
    child: Child,
    answers: BufReader<ChildStdout>,
    session: Value,
    events: Vec<Value>,
}

impl Browser {
    /// In a network namespace of its own, where Chromium's own background requests go nowhere.
    fn open(dir: &TestDir) -> Self {
        let script = "exec timeout 120 unshare --net chromium --headless --no-sandbox --disable-gpu \
                      --user-data-dir=profile --remote-debugging-pipe 3<&0 4>&1 >/dev/null 2>&1";
        let mut command = Command::new("sh");
        command
            .args(["-c", script])
            .current_dir(dir.path(""))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        let mut browser = Self { child, answers, session: Value::Null, events: Vec::new() };
        let target =
            browser.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        browser.session = browser.call("Target.attachToTarget", json!({ "targetId": target, "flatten": true }))["sessionId"].take();
        for domain in ["Page", "Network", "Log", "Runtime"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser
    }

    fn next(&mut self) -> Value {
        let mut message = Vec::new();
        self.answers.read_until(0, &mut message).unwrap();
        serde_json::from_slice(&message[..message.len().saturating_sub(1)]).unwrap()
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let mut request = json!({ "id": 1, "method": method, "params": params });
        if !self.session.is_null() {
            request["sessionId"] = self.session.clone();
        }
        write!(self.child.stdin.as_ref().unwrap(), "{request}\0").unwrap();
        loop {
            match self.next() {
                mut answer if answer["id"] == 1 => return answer["result"].take(),
                event => self.events.push(event),
            }
        }
    }

    fn evaluate(&mut self, expression: &str) -> Value {
        let params =
            json!({ "expression": expression, "returnByValue": true, "awaitPromise": true });
        self.call("Runtime.evaluate", params)["result"]["value"].take()
    }

    /// Loads a file, and gives the console's messages and the requests other than for the file.
    fn complaints(&mut self, path: &std::path::Path) -> Vec<Value> {
        let url = format!("file://{}", path.display());
        self.events.clear();
        self.call("Page.navigate", json!({ "url": url }));
        while self.evaluate("document.readyState == 'complete' && location.href") != url.as_str() {
            crate::rig::sleep_ms(50);
        }
        self.evaluate("new Promise(done => setTimeout(done, 300))");
        let is_complaint = |event: &Value| match event["method"].as_str() {
            Some("Network.requestWillBeSent") => event["params"]["request"]["url"] != url.as_str(),
            Some("Log.entryAdded" | "Runtime.exceptionThrown" | "Runtime.consoleAPICalled") => true,
            _ => false,
        };
        self.events.drain(..).filter(is_complaint).collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Chromium exits when its pipe closes.
        drop(self.child.stdin.take());
        let _ = self.child.wait();
    }
}

#[test]
#[ignore = "needs Chromium"]
fn the_report_loads_with_no_error_and_no_request_in_light_and_dark() {
    let dir = TestDir::with_fixture();
    dir.run("report old").assert_exit_code(0);
    dir.write("control.html", "<img src=missing.png><svg><rect width=x /></svg>");
    let mut browser = Browser::open(&dir);
    assert!(browser.complaints(&dir.path("control.html")).len() >= 2);

    for (scheme, ink) in [("light", "rgb(28, 33, 40)"), ("dark", "rgb(230, 237, 243)")] {
        let features = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        browser.call("Emulation.setEmulatedMedia", features);
        assert_eq!(browser.complaints(&dir.path("old/report.html")), Vec::<Value>::new());
        assert_eq!(
            browser.evaluate("getComputedStyle(document.querySelector('svg text')).fill"),
            ink
        );
    }
    let text = browser.evaluate("document.body.textContent");
    for part in [
        "99%",
        "latency (ms)",
        "Median latency of each pair",
        "Arrow's tree",
        "How does it feel?",
        "time (s)",
        "configured (ms)",
    ] {
        assert!(text.as_str().unwrap().contains(part), "{part}");
    }
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);

    dir.sh("cp -r old newer; $PB trend old newer --out .");
    assert_eq!(browser.complaints(&dir.path("trend.html")), Vec::<Value>::new());
    assert_eq!(browser.evaluate("document.querySelectorAll('svg').length > 0"), true);
}

#[test]
#[ignore = "needs Chromium"]
fn a_grid_shows_its_answer_and_its_map_on_a_phones_first_screen_with_values_on_hover() {
    let dir = TestDir::new(&["hosts: 2
networks: { wan: { rtt: [20ms, 80ms, 200ms], loss: [0%, 1%] } }
workloads: [{ protocol: probe }]
repeats: 3
budgets: [latency_p50 < 60ms]"]);
    dir.run("run s.yaml --backend sim --out out").assert_exit_code(1);
    let mut browser = Browser::open(&dir);
    let phone = json!({ "width": 375, "height": 667, "deviceScaleFactor": 2, "mobile": true });
    browser.call("Emulation.setDeviceMetricsOverride", phone);
    assert_eq!(browser.complaints(&dir.path("out/report.html")), Vec::<Value>::new());

    assert_eq!(browser.evaluate("document.documentElement.scrollWidth"), 375);
    assert_eq!(
        browser.evaluate("document.querySelector('.answer').textContent"),
        "probe on wan: It meets the budgets at 4 of 6 settings, and at none above rtt=80ms."
    );
    // The title of the element under the pointer is what a browser shows on hover.
    let hover = browser.evaluate(
        "const box = document.querySelector('svg').getBoundingClientRect();
        document.elementFromPoint(box.left + 0.85 * box.width, box.top + 0.7 * box.height)
            .closest('g').querySelector('title').textContent",
    );
    assert!(
        hover.as_str().unwrap().starts_with("probe/quic on wan rtt=200ms loss=0%: 100 ms\n✗"),
        "{hover}"
    );
}

#[test]
#[ignore = "needs Chromium"]
fn a_failed_budget_is_drawn_and_its_timeline_answers_the_mouse_and_a_finger() {
    let dir = TestDir::new(&["hosts: 2
networks: { wan: { delay: 20ms, schedule: [{ at: 2s, for: 1s, spike: 180ms, name: '<b>storm' }] } }
workloads: [{ protocol: probe, transport: udp }]
budgets: [latency_p99 < 100ms]"]);
    dir.run("run s.yaml --backend sim --out out").assert_exit_code(1);
    let mut browser = Browser::open(&dir);
    let screen = json!({ "width": 1200, "height": 3000, "deviceScaleFactor": 1, "mobile": false });
    browser.call("Emulation.setDeviceMetricsOverride", screen);
    assert_eq!(browser.complaints(&dir.path("out/report.html")), Vec::<Value>::new());
    let measure = |browser: &mut Browser, selector: &str, side: &str| {
        let expression =
            format!("document.querySelector('{selector}').getBoundingClientRect().{side}");
        browser.evaluate(&expression).as_f64().unwrap()
    };
    let start = measure(&mut browser, ".failed .bar", "left");
    let share = (measure(&mut browser, ".failed .limit", "left") - start)
        / measure(&mut browser, ".failed .bar", "width");
    assert!((0.49..0.51).contains(&share), "100 ms is half of 200: {share}");
    let overflows =
        "[...document.querySelectorAll('.scroll')].some(it => it.scrollWidth > it.clientWidth)";
    assert_eq!(browser.evaluate(overflows), false);

    let [left, width, y] =
        ["left", "width", "bottom"].map(|side| measure(&mut browser, ".lane svg", side));
    let (x, y) = (|seconds: f64| left + width * seconds / 5.0, y - 5.0);
    let mouse = |browser: &mut Browser, kind: &str, seconds| {
        let event =
            json!({ "type": kind, "x": x(seconds), "y": y, "button": "left", "clickCount": 1 });
        browser.call("Input.dispatchMouseEvent", event);
    };
    let tip = "document.querySelector('#tip:not([hidden])').textContent";
    mouse(&mut browser, "mouseMoved", 2.05);
    assert_eq!(browser.evaluate(tip), "2 s\nhighest latency to player: 200 ms\n<b>storm");
    let finger = json!({ "type": "touchStart", "touchPoints": [{ "x": x(0.55), "y": y }] });
    browser.call("Input.dispatchTouchEvent", finger);
    browser.call("Input.dispatchTouchEvent", json!({ "type": "touchEnd", "touchPoints": [] }));
    assert_eq!(browser.evaluate(tip), "0.5 s\nhighest latency to player: 20.1 ms");
    mouse(&mut browser, "mousePressed", 2.0);
    mouse(&mut browser, "mouseReleased", 3.0);
    mouse(&mut browser, "mouseMoved", 4.75);
    assert!(
        browser.evaluate(tip).as_str().unwrap().starts_with("2.9 s\n"),
        "one second fills the width"
    );
}
