//! Finds zone files, and loads their text.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::Place;
use crate::zone::Warnings;

const MAX_FILE_BYTES: u64 = 4 << 30;

pub fn load(path: &Path) -> io::Result<Vec<u8>> {
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    if metadata.len() > MAX_FILE_BYTES {
        let limit = MAX_FILE_BYTES >> 30;
        return Err(io::Error::other(format!("larger than {limit} GiB")));
    }
    let mut text = Vec::new();
    text.try_reserve_exact(metadata.len() as usize)?;
    // Without a byte-order mark, bytes stand for themselves, as they do for a name server.
    (DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true))
    .build(File::open(path)?.take(MAX_FILE_BYTES))
    .read_to_end(&mut text)?;
    if text.contains(&0) {
        return Err(io::Error::other(
            "this is not text; a zone is uncompressed, in UTF-8, or in UTF-16 with a byte-order \
             mark (named-compilezone -f raw turns BIND's raw format into text)",
        ));
    }
    Ok(text)
}

/// Knot starts a relative path at the including file. BIND starts it at its working
/// directory, which is mostly the zone's folder, or else ours.
pub fn locate(
    name: &[u8],
    from: &Path,
    top_file: &Path,
    place: &Place,
    warnings: &mut Warnings,
) -> PathBuf {
    let name = Path::new(std::ffi::OsStr::from_bytes(name));
    let beside = |file: &Path| file.parent().unwrap_or(Path::new("")).join(name);
    let paths = [beside(from), beside(top_file), name.to_owned()];
    let mut found = (paths.iter()).filter_map(|path| Some((path, path.canonicalize().ok()?)));
    let Some((path, real)) = found.next() else {
        return beside(from);
    };
    if let Some((other, _)) = found.find(|(_, other)| *other != real) {
        let (path, other) = (path.display(), other.display());
        let cause = format!("$INCLUDE reads {path}, as Knot does; BIND may read {other}");
        warnings.add(place, cause);
    }
    path.clone()
}
