//! Takes the images that a build makes, and leaves the user's tags as they were, however the run ends.

use std::collections::BTreeMap;

use bollard::Docker;
use bollard::errors::Error as ApiError;
use bollard::query_parameters::{ListImagesOptions, RemoveImageOptions, TagImageOptions};

use super::daemon;
use crate::error::Error;
use crate::image::with_tag;
use crate::reaper::{Reaper, TAGS_JOB, new_run_id};

/// Tags in the order of setting them, each with its image's ID. One with no ID is removed.
type Tags = Vec<(String, Option<String>)>;

#[derive(Clone, PartialEq)]
pub(super) struct Inspected {
    pub(super) id: String,
    /// Podman does not say.
    tagged_at: Option<String>,
    /// Whether a registry is known to have it.
    is_published: bool,
}

/// An image as one build left it.
pub struct BuiltImage {
    /// Its ID.
    pub id: String,
    /// Whether the build made it, if the daemon can tell.
    pub is_made: Option<bool>,
}

/// Holds on to the images of several builds until it is dropped.
pub struct ImageKeeper {
    docker: Docker,
    holders: Vec<Reaper>,
}

impl ImageKeeper {
    /// Connects to the user's daemon.
    pub async fn connect() -> Result<Self, Error> {
        Ok(Self { docker: daemon::connect().await?, holders: Vec::new() })
    }

    /// Runs `build`, whose command is `script`, and returns what each of `names` then stood for.
    pub async fn take<T>(
        &mut self,
        names: &[String],
        script: &str,
        build: impl Future<Output = T>,
    ) -> Result<(T, BTreeMap<String, BuiltImage>), Error> {
        let before = self.all_tags().await?;
        let is_in_script = |tag: &String| {
            let mut words = script.split(|c: char| c.is_whitespace() || "='\";".contains(c));
            words.any(|word| with_tag(word.to_owned()) == *tag)
        };
        let mut earlier = BTreeMap::new();
        for name in names.iter().chain(before.keys().filter(|tag| is_in_script(tag))) {
            earlier.insert(name.clone(), inspect(&self.docker, name).await?);
        }
        let ids =
            earlier.iter().map(|(name, image)| (name, image.as_ref().map(|it| it.id.clone())));
        let tags = ids
            .filter(|(name, id)| is_tag(name, id.as_deref()))
            .map(|(name, id)| (with_tag(name.clone()), id));
        let tags = Tags::from_iter(tags);
        // Without a tag, the user's image would not survive a `docker image prune` in the build.
        let restorer =
            self.hold(tags.iter().filter_map(|(_, id)| id.clone()).collect(), tags).await?;

        let outcome = build.await;
        let (mut built, mut moved) = (BTreeMap::new(), Vec::new());
        for name in names {
            let (Some(now), earlier) = (inspect(&self.docker, name).await?, &earlier[name]) else {
                continue;
            };
            let is_made = (earlier.as_ref() != Some(&now))
                .then_some(true)
                .or(now.tagged_at.as_ref().map(|_| false));
            built.insert(name.clone(), BuiltImage { id: now.id.clone(), is_made });
            moved.extend((earlier.as_ref().map(|it| &it.id) != Some(&now.id)).then_some(now));
        }
        self.holders
            .push(self.hold(moved.iter().map(|it| it.id.clone()).collect(), Tags::new()).await?);

        // Other tags may be moving for other reasons, so only those of this build are put back.
        let mut others = Tags::new();
        for (tag, id) in
            self.all_tags().await?.into_iter().filter(|(tag, id)| before.get(tag) != Some(id))
        {
            // Images with the same layers need not be built on each other.
            let (steps, mut is_related) = (self.history(&id).await?, is_in_script(&tag));
            for image in &moved {
                is_related |= image.id == id
                    || before.contains_key(&tag)
                        && self.history(&image.id).await?.ends_with(&steps);
            }
            if is_related && !tag.contains(HOLDER) {
                others.push((tag.clone(), before.get(&tag).cloned()));
            }
        }
        set(&self.docker, &others).await?;
        restorer.finish().await;
        Ok((outcome, built))
    }

    /// Lets the images go, and waits until they have gone.
    pub async fn close(self) {
        for holder in self.holders {
            holder.finish().await;
        }
    }

    /// Gives images tags of our own. The reaper that it returns sets `restored`, and then removes them.
    async fn hold(&self, ids: Vec<String>, restored: Tags) -> Result<Reaper, Error> {
        let run = new_run_id()?;
        let held = Tags::from_iter(
            (1..).zip(ids).map(|(number, id)| (format!("{HOLDER}:{run}-{number}"), Some(id))),
        );
        let at_end = Tags::from_iter(
            restored.into_iter().chain(held.iter().map(|(tag, _)| (tag.clone(), None))),
        );
        let reaper = Reaper::spawn(TAGS_JOB, &serde_json::json!(at_end).to_string())?;
        set(&self.docker, &held).await.map(|()| reaper)
    }

    /// Whether the daemon has this image, and not from a registry.
    pub async fn is_local(&self, name: &str) -> Result<bool, Error> {
        Ok(inspect(&self.docker, name).await?.is_some_and(|it| !it.is_published))
    }

    /// The time and the command of each step that made an image, the latest first.
    async fn history(&self, id: &str) -> Result<Vec<(i64, String)>, Error> {
        let steps = self
            .docker
            .image_history(id)
            .await
            .map_err(Error::cannot("read an image's history"))?;
        Ok(steps.into_iter().map(|step| (step.created, step.created_by)).collect())
    }

    async fn all_tags(&self) -> Result<BTreeMap<String, String>, Error> {
        let images = self.docker.list_images(None::<ListImagesOptions>).await;
        let images = images.map_err(Error::cannot("list Docker's images"))?;
        let tags = images
            .iter()
            .flat_map(|it| it.repo_tags.iter().map(|tag| (tag.clone(), it.id.clone())));
        Ok(tags.filter(|(tag, _)| !tag.contains('<')).collect())
    }
}

const HOLDER: &str = "paddlebench-held";

/// An image can also be named by its digest, or by the start of its ID.
fn is_tag(name: &str, id: Option<&str>) -> bool {
    let [name, id] = [name, id.unwrap_or_default()].map(|it| it.trim_start_matches("sha256:"));
    !name.contains('@') && !id.starts_with(name)
}

pub(super) async fn inspect(docker: &Docker, name: &str) -> Result<Option<Inspected>, Error> {
    match docker.inspect_image(name).await {
        Ok(image) => Ok(image.id.map(|id| Inspected {
            id,
            tagged_at: image
                .metadata
                .and_then(|it| it.last_tag_time)
                .filter(|it| !it.starts_with("0001")),
            is_published: image
                .repo_digests
                .iter()
                .flatten()
                .any(|it| !it.starts_with("localhost/")),
        })),
        Err(ApiError::DockerResponseServerError { status_code: 404, .. }) => Ok(None),
        Err(error) => Err(Error::cannot(&format!("inspect the image {name}"))(error)),
    }
}

/// The reaper's job.
pub(crate) async fn set_from_json(tags: &str) -> Result<(), Error> {
    let tags: Tags = serde_json::from_str(tags).map_err(Error::cannot("read the list of tags"))?;
    set(&daemon::connect().await?, &tags).await
}

/// It stops at an error, so that no image loses its last tag because another could not be put back.
async fn set(docker: &Docker, tags: &Tags) -> Result<(), Error> {
    for (name, wanted) in tags {
        let outcome = match (wanted, name.rsplit_once(':')) {
            _ if inspect(docker, name).await?.map(|it| it.id) == *wanted => Ok(()),
            (Some(id), Some((repo, tag))) => {
                let options =
                    TagImageOptions { repo: Some(repo.to_owned()), tag: Some(tag.to_owned()) };
                docker.tag_image(id, Some(options)).await
            }
            _ => {
                let options =
                    RemoveImageOptions { force: true, noprune: true, ..Default::default() };
                docker.remove_image(name, Some(options), None).await.map(drop)
            }
        };
        outcome.map_err(Error::cannot(&format!("set or remove the tag {name}")))?;
    }
    Ok(())
}
