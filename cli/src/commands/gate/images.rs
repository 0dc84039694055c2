//! Builds each side, and takes the images that it made.

use std::collections::BTreeMap;

use super::build::Build;
use super::worktrees::Worktree;
use crate::commands::interruption::Interruption;

/// What one side's build left.
#[derive(Default)]
pub(super) struct Built {
    /// The ID of each image.
    pub(super) images: BTreeMap<String, String>,
    /// Whether the build made each of them, if that is known.
    pub(super) made: BTreeMap<String, Option<bool>>,
}

/// Keeps the sides' images until it is closed.
#[derive(Default)]
pub(super) struct Builder {
    #[cfg(feature = "docker")]
    keeper: Option<paddlebench_lab::ImageKeeper>,
}

impl Builder {
    /// `None` if it was interrupted.
    pub(super) async fn build(
        &mut self,
        build: &Build<'_>,
        tree: &Worktree,
        images: &[String],
        interruption: &mut Interruption,
    ) -> anyhow::Result<Option<Built>> {
        let building = interruption.run_until_signal(build.run(tree));
        if !images.is_empty() {
            #[cfg(feature = "docker")]
            {
                let (outcome, found) =
                    self.keeper().await?.take(images, build.script, building).await?;
                let made = found.iter().map(|(name, it)| (name.clone(), it.is_made)).collect();
                let images = found.into_iter().map(|(name, it)| (name, it.id)).collect();
                return Ok(outcome.transpose()?.map(|()| Built { images, made }));
            }
        }
        Ok(building.await.transpose()?.map(|()| Built::default()))
    }

    /// The first of these images that comes from no registry.
    pub(super) async fn first_local<'a>(
        &mut self,
        images: &'a [String],
    ) -> anyhow::Result<Option<&'a String>> {
        #[cfg(feature = "docker")]
        for name in images {
            if self.keeper().await?.is_local(name).await? {
                return Ok(Some(name));
            }
        }
        let _ = images;
        Ok(None)
    }

    #[cfg(feature = "docker")]
    async fn keeper(&mut self) -> anyhow::Result<&mut paddlebench_lab::ImageKeeper> {
        Ok(match &mut self.keeper {
            Some(keeper) => keeper,
            none => none.insert(paddlebench_lab::ImageKeeper::connect().await?),
        })
    }

    pub(super) async fn close(self) {
        #[cfg(feature = "docker")]
        if let Some(keeper) = self.keeper {
            keeper.close().await;
        }
    }
}
