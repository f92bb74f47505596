//! What the fuzzers in `bin/` share: how an input is read, and where their seeds go.

pub mod importing;
pub mod packets;

use std::path::Path;
use std::{env, fs};

/// Reads choices from the front of an input. Past its end, every choice is the first.
///
/// The `arbitrary` crate does this too, but promises no encoding in which to write seeds.
pub struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    pub fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    pub fn word(&mut self) -> u16 {
        u16::from_be_bytes([self.byte(), self.byte()])
    }

    pub fn pick<'o, T>(&mut self, options: &'o [T]) -> &'o T {
        &options[usize::from(self.byte()) % options.len()]
    }

    /// What [`framed`] wrote, or as much of it as there is.
    pub fn frame(&mut self) -> Option<&'a [u8]> {
        let length = (!self.0.is_empty()).then(|| usize::from(self.word()))?;
        self.0.split_off(..length.min(self.0.len()))
    }
}

/// `bytes` after their length, as in DNS over TCP.
pub fn framed(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u16).to_be_bytes(), bytes].concat()
}

/// Puts seeds in the corpus that `ci/fuzz` names, before libFuzzer reads it.
pub fn plant(seeds: impl IntoIterator<Item = Vec<u8>>) {
    let Some(corpus) = env::var_os("PQDNS_FUZZ_CORPUS") else {
        return;
    };
    for (number, seed) in seeds.into_iter().enumerate() {
        fs::write(Path::new(&corpus).join(format!("seed-{number}")), seed).unwrap();
    }
}
