//! What the controller needs from a way of making hosts.

use futures_util::future::LocalBoxFuture;
use paddlebench_model::HostAddresses;

use paddlebench_scenario::Project;

use crate::error::Error;
use crate::provisioned::ProvisionedHosts;
use crate::spec::LabSpec;
use crate::start_options::StartOptions;

type Pending<'a, T> = LocalBoxFuture<'a, Result<T, Error>>;

/// Where a back end's hosts are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostLocation {
    /// On this machine, with its files and programs.
    ThisMachine,
    /// On the machine of one Docker daemon, joined by a network that the run creates.
    OneDaemon,
    /// On the machines of an inventory, which outlive the run.
    Machines,
    /// In a Kubernetes cluster, which is contacted only if the user names this back end.
    Cluster,
}

/// Keeps the images that were built for a project. They are removed soon after it is dropped.
pub struct BuiltImages {
    pub(crate) _reaper: crate::reaper::Reaper,
}

type PrepareServices =
    for<'a> fn(&'a mut Project, &'a StartOptions) -> Pending<'a, Option<BuiltImages>>;

/// A way of creating hosts.
pub struct Backend {
    /// The name that `--backend` takes.
    pub name: &'static str,
    /// Where its hosts are.
    pub reach: HostLocation,
    /// Whether its hosts are containers, and so can run an image of the user's.
    pub has_images: bool,
    /// Whether `--backend auto` may choose it. An error means that it is set up, but broken.
    pub(crate) is_auto_candidate: fn() -> Pending<'static, bool>,
    pub(crate) resolve_defaults: fn(&mut LabSpec) -> Pending<Option<String>>,
    pub(crate) start: for<'a> fn(&'a LabSpec, &'a StartOptions) -> Pending<'a, ProvisionedHosts>,
    pub(crate) image_id: fn(&str) -> Pending<Option<String>>,
    /// `None` if it cannot run services.
    pub(crate) prepare_services: Option<PrepareServices>,
    /// By its position, if hosts that share an agent have addresses of their own.
    pub(crate) address_of_host: Option<fn(u16) -> HostAddresses>,
    pub(crate) remove_leftovers: fn(&LabSpec) -> Pending<Vec<String>>,
    /// Removes one run's hosts. The reaper calls it.
    pub(crate) remove_run: fn(&str) -> Pending<()>,
}

impl Backend {
    /// The defaults of every field: a back end whose hosts are local and leave nothing behind.
    pub(crate) const DEFAULTS: Self = Self {
        name: "",
        reach: HostLocation::ThisMachine,
        has_images: false,
        resolve_defaults: |_| Box::pin(async { Ok(None) }),
        is_auto_candidate: || Box::pin(async { Ok(false) }),
        start: |_, _| {
            Box::pin(async { Err(Error::Usage("this back end makes no hosts".to_owned())) })
        },
        image_id: |_| Box::pin(async { Ok(None) }),
        prepare_services: None,
        address_of_host: None,
        remove_leftovers: |_| Box::pin(async { Ok(Vec::new()) }),
        remove_run: |_| Box::pin(async { Ok(()) }),
    };

    /// Whether its hosts are joined by an existing network, with delays and firewalls of its own.
    pub fn has_real_paths(&self) -> bool {
        matches!(self.reach, HostLocation::Machines | HostLocation::Cluster)
    }

    /// Fills in the parts of `spec` that default to outside settings, such as the current
    /// kubeconfig context, so that they cannot change during a run. Returns a line to show the user
    /// before any host is created.
    pub async fn resolve_defaults(&self, spec: &mut LabSpec) -> Result<Option<String>, Error> {
        (self.resolve_defaults)(spec).await
    }

    /// The ID of the image that has this name now, if there is one and the back end can tell.
    pub async fn image_id(&self, name: &str) -> Result<Option<String>, Error> {
        (self.image_id)(name).await
    }

    /// Whether it can run a [`Service`](paddlebench_scenario::Service).
    pub fn has_services(&self) -> bool {
        self.prepare_services.is_some()
    }

    /// Provides each service's image, and fills in what the service leaves to that, and the image's ID.
    pub async fn prepare_services(
        &self,
        project: &mut Project,
        options: &StartOptions,
    ) -> Result<Option<BuiltImages>, Error> {
        let prepare = self
            .prepare_services
            .ok_or_else(|| Error::Usage(format!("{} cannot run services", self.name)))?;
        prepare(project, options).await
    }

    /// Removes what dead runs left, and says what that was.
    pub async fn remove_leftovers(&self, spec: &LabSpec) -> Result<Vec<String>, Error> {
        (self.remove_leftovers)(spec).await
    }
}
