//! The control socket of a long-running program: one JSON request a line, one JSON reply a line.
//!
//! A request that cannot be read or carried out gets `{"error": "..."}`.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, thread};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// The longest request, in bytes. A longer one ends its connection.
const MAX_REQUEST: u64 = 1 << 20;

/// A name as the link's trace and the sidecar's journal both write it: in lower case, absolute,
/// and with no comma or quote.
pub fn name_text<'a>(labels: impl Iterator<Item = &'a [u8]>) -> String {
    let mut text = String::new();
    for label in labels.filter(|label| !label.is_empty()) {
        for byte in label.iter().map(u8::to_ascii_lowercase) {
            match byte {
                b'a'..=b'z' | b'0'..=b'9' | b'_' | b'*' | b'?' | b'-' => text.push(byte.into()),
                _ => text += &format!("\\{byte:03}"),
            }
        }
        text.push('.');
    }
    if text.is_empty() { ".".into() } else { text }
}

/// Binds `path` and answers requests with `handle`, on background threads, until the process ends.
pub fn serve<R, H>(path: &Path, handle: H) -> io::Result<()>
where
    R: DeserializeOwned,
    H: Fn(R) -> Result<Value, String> + Send + Sync + 'static,
{
    serve_up_to(path, MAX_REQUEST, handle)
}

/// Like [`serve`], for requests of up to `max_request` bytes.
pub fn serve_up_to<R, H>(path: &Path, max_request: u64, handle: H) -> io::Result<()>
where
    R: DeserializeOwned,
    H: Fn(R) -> Result<Value, String> + Send + Sync + 'static,
{
    if is_stale_socket(path) {
        fs::remove_file(path)?;
    }
    let listener = UnixListener::bind(path)?;
    let handle = Arc::new(handle);
    thread::spawn(move || {
        for stream in listener.incoming() {
            let handle = Arc::clone(&handle);
            let served = stream.and_then(|stream| {
                thread::Builder::new().spawn(move || converse(&stream, max_request, &*handle))
            });
            // Out of descriptors or threads, the next try would fail at once too.
            if served.is_err() {
                thread::sleep(Duration::from_millis(100));
            }
        }
    });
    Ok(())
}

/// A killed program leaves its socket file behind, which would stop its successor from binding.
fn is_stale_socket(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.file_type().is_socket())
        && UnixStream::connect(path).is_err()
}

fn converse<R: DeserializeOwned>(
    mut stream: &UnixStream,
    max_request: u64,
    handle: &impl Fn(R) -> Result<Value, String>,
) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    loop {
        let mut line = Vec::new();
        (&mut reader)
            .take(max_request)
            .read_until(b'\n', &mut line)?;
        if !line.ends_with(b"\n") {
            return Ok(());
        }
        let reply = serde_json::from_slice(&line)
            .map_err(|error| error.to_string())
            .and_then(handle)
            .unwrap_or_else(|error| json!({ "error": error }));
        stream.write_all(format!("{reply}\n").as_bytes())?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ask(path: &Path, request: &str) -> Value {
        let mut stream = UnixStream::connect(path).unwrap();
        writeln!(stream, "{request}").unwrap();
        let mut reply = String::new();
        BufReader::new(stream).read_line(&mut reply).unwrap();
        serde_json::from_str(&reply).unwrap()
    }

    #[test]
    fn a_bad_request_gets_an_error_and_service_continues() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("control");
        serve(&path, |n: u32| Ok(json!(n + 1))).unwrap();
        assert!(ask(&path, "one").get("error").is_some());
        assert_eq!(ask(&path, "1"), json!(2));
    }

    #[test]
    fn a_dead_programs_socket_is_replaced_and_a_live_ones_is_not() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("control");
        drop(UnixListener::bind(&path).unwrap());
        serve(&path, |n: u32| Ok(json!(n))).unwrap();
        assert!(serve(&path, |n: u32| Ok(json!(n + 1))).is_err());
        assert_eq!(ask(&path, "7"), json!(7));
    }
}
