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
                let keeper = match &mut self.keeper {
                    Some(keeper) => keeper,
                    none => none.insert(paddlebench_lab::ImageKeeper::connect().await?),
                };
                let (outcome, found) = keeper.take(images, build.script, building).await?;
                let made = found.iter().map(|(name, it)| (name.clone(), it.is_made)).collect();
                let images = found.into_iter().map(|(name, it)| (name, it.id)).collect();
                return Ok(outcome.transpose()?.map(|()| Built { images, made }));
            }
        }
        Ok(building.await.transpose()?.map(|()| Built::default()))
    }

    pub(super) async fn close(self) {
        #[cfg(feature = "docker")]
        if let Some(keeper) = self.keeper {
            keeper.close().await;
        }
    }
}
