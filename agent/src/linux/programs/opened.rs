//! Notes which files of a tree are opened, so that a run knows what its programs were made of.

use std::collections::BTreeMap;
use std::fs;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use paddlebench_control::{OpenedFiles, Watch};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

pub(super) struct Watcher {
    inotify: Option<OwnedFd>,
    folders: BTreeMap<i32, PathBuf>,
    opened: OpenedFiles,
}

impl Watcher {
    pub(super) fn start(Watch { root, most_folders }: Watch) -> Self {
        // Listing a folder is an event too, so all are listed before any is watched.
        let (mut all, mut listed) = (vec![root], 0);
        while listed < all.len() && all.len() <= most_folders {
            let entries = fs::read_dir(&all[listed]).into_iter().flatten().flatten();
            let inner = entries.filter(|it| {
                it.file_name() != ".git" && it.file_type().is_ok_and(|it| it.is_dir())
            });
            all.extend(inner.map(|it| it.path()));
            listed += 1;
        }
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        let watch = |folder: &PathBuf| {
            Some((
                inotify::add_watch(inotify.as_ref()?, folder, WatchFlags::OPEN).ok()?,
                folder.clone(),
            ))
        };
        let folders = BTreeMap::from_iter(all.iter().take(most_folders).filter_map(watch));
        let opened = OpenedFiles { is_partial: folders.len() < all.len(), ..Default::default() };
        Self { inotify, folders, opened }
    }

    /// The kernel queues only so many events, so call it often.
    pub(super) fn read(&mut self) -> &OpenedFiles {
        let mut buffer = [MaybeUninit::uninit(); 8192];
        let mut events = self.inotify.as_ref().map(|it| inotify::Reader::new(it, &mut buffer));
        while let Some(Ok(event)) = events.as_mut().map(inotify::Reader::next) {
            self.opened.is_partial |= event.events().contains(ReadFlags::QUEUE_OVERFLOW);
            let place = self.folders.get(&event.wd()).zip(event.file_name());
            if let Some((folder, name)) =
                place.filter(|_| !event.events().contains(ReadFlags::ISDIR))
            {
                let path = folder.join(&*name.to_string_lossy());
                self.opened.paths.insert(path.to_string_lossy().into_owned());
            }
        }
        &self.opened
    }
}
