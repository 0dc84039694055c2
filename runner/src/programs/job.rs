//! What an agent is told of a program, in a trial or in a lab.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use paddlebench_control::{Job, ReadyProbe};
use paddlebench_model::HostId;
use paddlebench_scenario::{HttpUrl, Point, Program, Ready, RunMode, Scenario};

use super::environment::expand;
use crate::testbed::Testbed;

/// The interval and the timeout of a `ready` command.
const COMMAND_TIMES: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(5)];
/// The longest interval of a health check, and its timeout. Some checks pass for a moment while a service
/// sets itself up, and rely on a long interval to miss that.
const HEALTH_TIMES: [Duration; 2] = [Duration::from_secs(5), Duration::from_secs(30)];

impl Testbed {
    /// Its command, variables, probe and exit codes. `ours` are the harness's variables.
    pub(crate) fn job(
        &self,
        scenario: &Scenario,
        point: &Point,
        (host, program): (HostId, &Program),
        ours: &BTreeMap<String, String>,
    ) -> Job {
        let expand = |text: &String| expand(&point.fill_params(text), ours);
        let to_os = |words: Vec<String>| Vec::from_iter(words.into_iter().map(OsString::from));
        let (service, own) =
            (self.services.get(scenario.hosts.name(host)), |words: &[String]| {
                to_os(words.iter().map(expand).collect())
            });
        let probe = |command, [interval, timeout]: [Duration; 2]| ReadyProbe::Command {
            command,
            interval,
            timeout,
        };
        let ready = match &program.mode {
            RunMode::Service(Ready::Tcp(port)) => Some(ReadyProbe::Tcp(*port)),
            RunMode::Service(Ready::Udp(port)) => Some(ReadyProbe::Udp(*port)),
            RunMode::Service(Ready::Http(url)) => Some(self.http_probe(scenario, host, url)),
            RunMode::Service(Ready::Command(words)) => Some(probe(own(words), COMMAND_TIMES)),
            RunMode::Service(Ready::Healthy) => service.and_then(|it| {
                let interval = it
                    .health_interval
                    .unwrap_or(Duration::MAX)
                    .clamp(COMMAND_TIMES[0], HEALTH_TIMES[0]);
                Some(probe(to_os(it.health_words()?), [interval, HEALTH_TIMES[1]]))
            }),
            _ => None,
        };
        Job {
            command: service
                .filter(|_| program.command.is_empty())
                .map_or(own(&program.command), |it| to_os(it.words())),
            env: ours
                .clone()
                .into_iter()
                .chain(program.env.iter().map(|(name, value)| (name.clone(), expand(value))))
                .collect(),
            artifacts: program.artifacts.iter().map(expand).collect(),
            summaries: program.summaries().map(|(_, _, file, _)| expand(file)).collect(),
            exit_codes: program.exit_codes.clone(),
            ready,
            ..Job::default()
        }
    }

    /// A name that is no other host's stands for the program's own.
    fn http_probe(
        &self,
        scenario: &Scenario,
        own: HostId,
        HttpUrl { host, port, path }: &HttpUrl,
    ) -> ReadyProbe {
        let addresses: Vec<IpAddr> =
            match (host.trim_matches(['[', ']']).parse(), scenario.hosts.find(host)) {
                (Ok(address), _) => vec![address],
                (_, Ok(other)) if other != own && other.index() < self.hosts.all().len() => {
                    vec![self.addresses.public(other)]
                }
                _ => [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
                    .into_iter()
                    .chain(self.addresses.local(own))
                    .collect(),
            };
        let request =
            format!("GET {path} HTTP/1.1\r\nHost: {host}:{port}\r\nConnection: close\r\n\r\n");
        ReadyProbe::Http(
            addresses.into_iter().map(|it| SocketAddr::new(it, *port)).collect(),
            request,
        )
    }
}
