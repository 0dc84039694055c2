use console::style;
use futures_util::{StreamExt, stream};
use paddlebench_control::{Priority, Request};
use paddlebench_lab::{Backend, Error, HostLocation, Lab, LabSpec, StartOptions};
use paddlebench_model::{Plan, ShaperKind};
use paddlebench_netcode::HostId;

use super::backend_args::{BackendArgs, each_machine};
use crate::commands::exit::Exit;
use crate::commands::terminal;

/// Say which back ends and shapers work here, and how to fix the others
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  paddlebench doctor\n  paddlebench doctor --inventory vms.yaml\n  paddlebench doctor --backend k8s --namespace bench"
)]
pub(crate) struct Doctor {
    #[command(flatten)]
    backends: BackendArgs,
    /// Only check that there is an agent for machines of this architecture, and build one if need be
    #[arg(long, value_name = "ARCH", value_parser = ["x86_64", "aarch64", "arm64"])]
    agent_for: Option<String>,
}

impl Doctor {
    /// Fails if no back end works, or if a machine or a cluster that was named does not.
    pub(super) async fn execute(self) -> anyhow::Result<Exit> {
        let hosts = self.backends.access.options();
        let mut spec = hosts.spec(vec!["h1".to_owned()], true)?;
        let options = &hosts.start_options(terminal::notify);
        if let Some(arch) = &self.agent_for {
            let agent =
                paddlebench_lab::find_agent(spec.agent_binary.as_deref(), arch, options).await?;
            terminal::print(&format!(
                "{} The agent for {arch} is {}",
                style("✓").green(),
                agent.display()
            ))?;
            return Ok(Exit::Success);
        }
        let (mut some_work, mut all_machines_work) = (false, true);
        let (mut auto, _) = Backend::auto(false).await;
        for (backend, missing_flag) in self.backends.selected()? {
            if let Some(flag) = missing_flag {
                terminal::print(&format!("- {}: give `{flag}` to try it", backend.name))?;
                continue;
            }
            if let Ok(Some(text)) = backend.resolve_defaults(&mut spec).await {
                terminal::note(&text);
            }
            let machines = match backend.reach {
                HostLocation::Machines => each_machine(&spec),
                _ => vec![(String::new(), spec.clone())],
            };
            let examine = |(name, spec)| examine(backend, name, spec, options);
            let mut findings = stream::iter(machines).map(examine).buffered(8);
            while let Some(Finding { starts, shapes, lines }) = findings.next().await {
                terminal::print(&terminal::paragraphs(&lines))?;
                some_work |= starts;
                all_machines_work &= starts || !backend.has_real_paths();
                if backend.name == auto.name && !shapes {
                    auto = Backend::named("netns").unwrap_or(auto);
                }
            }
        }
        let auto = if hosts.inventory.is_some() { "ssh" } else { auto.name };
        terminal::print(&format!("\n`--backend auto` takes {auto}."))?;
        Ok(if some_work && all_machines_work { Exit::Success } else { Exit::Environment })
    }
}

struct Finding {
    starts: bool,
    shapes: bool,
    lines: Vec<String>,
}

/// Starts an agent, since only that shows whether a run would work.
async fn examine(
    backend: &Backend,
    machine: String,
    spec: LabSpec,
    options: &StartOptions,
) -> Finding {
    let title = format!("{} {machine}", backend.name).trim_end().to_owned();
    let cross =
        |what: &str, why: &dyn std::fmt::Display| format!("{} {what}: {why}", style("✗").red());
    let tick = |what: &str| format!("{} {what}", style("✓").green());
    let (opened, unprivileged) = match Lab::open(backend, &spec, options).await {
        Err(error @ Error::NoRoot(_)) => {
            let unshaped = LabSpec { shaped: false, ..spec };
            (Lab::open(backend, &unshaped, options).await, Some(error))
        }
        opened => (opened, None),
    };
    let mut lab = match opened {
        Ok(lab) => lab,
        Err(error) => {
            return Finding { starts: false, shapes: false, lines: vec![cross(&title, &error)] };
        }
    };
    let mut shapes = false;
    let facts = lab.hosts()[0].facts.clone();
    let mut lines = vec![tick(&format!(
        "{title}: Linux {}, {}, {} CPUs",
        facts.kernel, facts.arch, facts.cpus
    ))];
    if let Some(error) = unprivileged {
        lines.push(format!("  {}", cross("shaping", &error)));
    } else {
        for (kind, is_there) in facts.shapers {
            let works = if is_there.is_ok() { try_shaper(&mut lab, kind).await } else { is_there };
            shapes |= works.is_ok();
            let line = works.map_or_else(|why| cross(kind.name(), &why), |()| tick(kind.name()));
            lines.push(format!("  {line}"));
        }
    }
    lines.push(match facts.priority {
        Priority::RealTime => format!("  {}", tick("real-time priority")),
        other => {
            let why = format!(
                "agents have {other} priority, so other work can make a trial invalid. {}",
                how_to_get_real_time(backend.reach)
            );
            format!("  {}", cross("real-time priority", &why))
        }
    });
    lab.close().await;
    Finding { starts: true, shapes, lines }
}

fn how_to_get_real_time(reach: HostLocation) -> &'static str {
    match reach {
        HostLocation::ThisMachine | HostLocation::Machines => {
            "Run as root, or add `USER - rtprio 2` to /etc/security/limits.conf, with your user's name, and log in again."
        }
        HostLocation::OneDaemon => "Use a daemon that runs as root.",
        HostLocation::Cluster => "Use a namespace whose pods may have the capability SYS_NICE.",
    }
}

/// Installs an empty plan, which creates the shaper's own devices and filters and touches no
/// interface.
async fn try_shaper(lab: &mut Lab, kind: ShaperKind) -> Result<(), String> {
    for request in [Request::Shape(kind, Plan::default()), Request::Reset] {
        lab.ask([(HostId(0), request)]).await.map_err(|error| match error {
            Error::Refused { cause, .. } => cause,
            error => error.to_string(),
        })?;
    }
    Ok(())
}
