//! A file that appears whole or not at all.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags};
use tempfile::TempPath;

use crate::error::{Error, Result};

const MODE: u32 = 0o666;

/// The draft has no name until it is whole, so the kernel removes it however the program ends.
pub struct Output {
    path: PathBuf,
    draft: BufWriter<File>,
}

impl Output {
    pub fn create(path: &Path) -> Result<Self> {
        // Renaming over a device or a link would replace it rather than write to it.
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if path.file_name().is_none() || path.metadata().is_ok_and(|found| !found.is_file()) {
            let cause = "the output must be a regular file";
            return Err(Error::at(path.display(), cause));
        }
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let draft = rustix::fs::open(folder(&path), flags, Mode::from(MODE))
            .map(File::from)
            // NFS, for one, has no O_TMPFILE. This unlinks a new file at once.
            .or_else(|_| tempfile::tempfile_in(folder(&path)))
            .map_err(|cause| {
                let message = format!("{}: cannot be written: {}", path.display(), cause.kind());
                match cause.kind() {
                    io::ErrorKind::NotFound => Error::at(path.display(), "no such folder"),
                    io::ErrorKind::PermissionDenied | io::ErrorKind::NotADirectory => {
                        Error::Input(message)
                    }
                    _ => Error::System(message),
                }
            })?;
        let draft = BufWriter::new(draft);
        Ok(Self { path, draft })
    }

    pub fn write(&mut self, text: &[u8]) -> Result<()> {
        (self.draft.write_all(text)).map_err(|cause| write_failure(&self.path, cause))
    }

    pub fn finish(self) -> Result<()> {
        let fail = |cause| write_failure(&self.path, cause);
        let draft = self.draft.into_inner().map_err(|e| fail(e.into_error()))?;
        let named = give_name(draft, folder(&self.path)).map_err(fail)?;
        named.persist(&self.path).map_err(|e| fail(e.error))
    }
}

fn folder(path: &Path) -> &Path {
    let parent = path.parent().filter(|parent| *parent != Path::new(""));
    parent.unwrap_or(Path::new("."))
}

/// A link cannot replace a file, so it is made under another name. An unlinked file is copied.
fn give_name(mut draft: File, folder: &Path) -> io::Result<TempPath> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".pqdns-signed-");
    let open = format!("/proc/self/fd/{}", draft.as_raw_fd());
    let link = |name: &Path| rustix::fs::linkat(CWD, &open, CWD, name, AtFlags::SYMLINK_FOLLOW);
    if let Ok(linked) = builder.make_in(folder, |name| Ok(link(name)?)) {
        return Ok(linked.into_temp_path());
    }
    let mut copy = (builder.permissions(Permissions::from_mode(MODE))).tempfile_in(folder)?;
    draft.rewind()?;
    io::copy(&mut draft, copy.as_file_mut())?;
    Ok(copy.into_temp_path())
}

fn write_failure(path: &Path, cause: io::Error) -> Error {
    Error::system(format!("{}: {cause}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_draft_that_cannot_be_linked_is_copied() {
        let folder = tempfile::tempdir().unwrap();
        let mut draft = tempfile::NamedTempFile::new_in(&folder)
            .unwrap()
            .into_file();
        draft.write_all(b"whole").unwrap();
        let named = give_name(draft, folder.path()).unwrap();
        assert_eq!(std::fs::read(named).unwrap(), b"whole");
    }
}
