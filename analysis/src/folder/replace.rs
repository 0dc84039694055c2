//! Replaces a file atomically, so that a kill, a power cut or a second writer never leaves it half
//! written.

use std::io::{self, Read};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;

use crate::Error;

/// The file has either its old contents or all the new ones, whatever happens meanwhile.
pub fn replace_file(path: &Path, mut content: impl Read) -> Result<(), Error> {
    let replaced = AtomicWriteFile::open(path).and_then(|mut file| {
        io::copy(&mut content, &mut file)?;
        file.commit()
    });
    replaced.map_err(Error::writing(path))
}
