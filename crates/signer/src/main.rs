//! `pqdns-signer COMMAND` reads one JSON job on stdin and writes one JSON result on stdout.
//! `primary` then stays, for more commands.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;

use pqdns_signer::commands;
use pqdns_signer::error::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

const MAX_JOB_BYTES: u64 = 1 << 30;
const USAGE: &str = "usage: pqdns-signer outline|keys[-many]|spare-keys|sign[-many]|sign-records|verify|bench|primary < JOB.json";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let command = match &arguments[..] {
        [command] => command.to_str(),
        _ => None,
    };
    let outcome = match command {
        Some("outline") => serve(commands::outline::run),
        Some("keys") => serve(commands::keys::run),
        Some("spare-keys") => serve(commands::spare_keys::run),
        Some("sign") => serve(commands::sign::run),
        Some("keys-many") => serve(|job| commands::many::run(job, commands::keys::run)),
        Some("sign-many") => serve(|job| commands::many::run(job, commands::sign::run)),
        Some("sign-records") => serve(commands::sign_records::run),
        Some("verify") => serve(commands::verify::run),
        Some("bench") => serve(commands::bench::run),
        Some("primary") => take_stdout()
            .map_err(Error::system)
            .and_then(commands::primary::run),
        Some("-V" | "--version") => {
            let (ours, libraries) = (
                env!("CARGO_PKG_VERSION"),
                pqdns_algorithms::library_versions(),
            );
            writeln!(io::stdout(), "pqdns-signer {ours} ({libraries})").map_err(Error::system)
        }
        Some("-h" | "--help") => writeln!(io::stdout(), "{USAGE}").map_err(Error::system),
        _ => Err(Error::Input(USAGE.to_owned())),
    };
    let Err(error) = outcome else {
        return ExitCode::SUCCESS;
    };
    eprintln!("{error}");
    ExitCode::from(match error {
        Error::Input(_) => 2,
        Error::System(_) => 1,
    })
}

fn serve<Job: DeserializeOwned, Report: Serialize>(run: fn(Job) -> Result<Report>) -> Result<()> {
    let mut result = take_stdout().map_err(Error::system)?;
    let report = run(read_job()?)?;
    let mut json = serde_json::to_vec(&report).map_err(Error::system)?;
    json.push(b'\n');
    result.write_all(&json).map_err(Error::system)
}

/// Whatever a plug-in prints then goes to stderr, and not into the result.
fn take_stdout() -> io::Result<File> {
    let own = io::stdout().as_fd().try_clone_to_owned()?;
    // SAFETY: both descriptors are open, and stay so.
    match unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(own.into()),
    }
}

fn read_job<Job: DeserializeOwned>() -> Result<Job> {
    let mut text = String::new();
    let mut input = io::stdin().take(MAX_JOB_BYTES + 1);
    (input.read_to_string(&mut text)).map_err(|cause| Error::at("job", cause))?;
    if input.limit() == 0 {
        let limit = MAX_JOB_BYTES >> 30;
        return Err(Error::at("job", format!("larger than {limit} GiB")));
    }
    // Through a Value, messages name the key at fault rather than a column of generated JSON.
    let value: serde_json::Value =
        serde_json::from_str(&text).map_err(|cause| Error::at("job", cause))?;
    serde_path_to_error::deserialize(value).map_err(|error| match error.path().iter().len() {
        0 => Error::at("job", error.inner()),
        _ => Error::at(error.path(), error.inner()),
    })
}
