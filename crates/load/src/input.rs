//! The JSON documents on stdin and stdout.

use std::fmt::{self, Debug, Display, Formatter};
use std::io::{BufRead, Read, Write};
use std::ops::RangeInclusive;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Room for a million queries.
const MAX_REQUEST_BYTES: u64 = 128 << 20;

/// The caller's fault, for exit status 2.
#[derive(Debug)]
pub struct BadInput(pub String);

impl Display for BadInput {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for BadInput {}

/// Reads one JSON object and the rest of its last line, without waiting for stdin to close.
pub fn read<T: DeserializeOwned>(input: &mut impl BufRead) -> Result<T> {
    let mut input = input.take(MAX_REQUEST_BYTES);
    let request = T::deserialize(&mut serde_json::Deserializer::from_reader(&mut input));
    let mut rest = Vec::new();
    let fault = match request {
        Err(_) if input.limit() == 0 => format!("longer than {MAX_REQUEST_BYTES} bytes"),
        Err(error) => error.to_string(),
        Ok(request) => {
            input.read_until(b'\n', &mut rest)?;
            if rest.trim_ascii().is_empty() {
                return Ok(request);
            }
            "text after its end".into()
        }
    };
    Err(BadInput(format!("bad request on stdin: {fault}")).into())
}

pub fn check_range<T: PartialOrd + Debug>(
    key: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<(), BadInput> {
    if range.contains(&value) {
        return Ok(());
    }
    Err(BadInput(format!(
        "{key} is {value:?}, but must be from {:?} to {:?}",
        range.start(),
        range.end()
    )))
}

pub fn print(output: &mut impl Write, document: &impl Serialize) -> Result<()> {
    let line = serde_json::to_string(document)? + "\n";
    output
        .write_all(line.as_bytes())
        .and_then(|()| output.flush())
        .context("cannot write to stdout")
}
