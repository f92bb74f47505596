//! Opens a file by what it holds, whatever it is called.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::time::{Duration, Instant};

use flate2::read::MultiGzDecoder;
use liblzma::read::XzDecoder;
use liblzma::stream::{CONCATENATED, Stream};

use crate::error::{Error, Result};

const HEAD: u64 = 16;
const MAX_LAYERS: usize = 3;
/// `xz -9` needs 65 MiB, and `zstd --long` 128 MiB.
const MAX_WINDOW_LOG: u32 = 28;
/// liblzma counts its own state against the limit.
const XZ_MEMORY: u64 = (1 << MAX_WINDOW_LOG) + (1 << 20);
const PROGRESS_EVERY: Duration = Duration::from_millis(200);

pub enum Format {
    Pcap,
    Pcapng,
    Text,
}

pub fn open(file: File, progress: bool) -> Result<(Format, Box<dyn Read>)> {
    let total = file.metadata().map_err(Error::input)?.len();
    let counted = Counted {
        file,
        done: 0,
        total,
        told: progress.then(Instant::now),
    };
    let mut stream: Box<dyn Read> = Box::new(BufReader::with_capacity(1 << 16, counted));
    for _ in 0..=MAX_LAYERS {
        let mut head = Vec::new();
        (stream.by_ref().take(HEAD).read_to_end(&mut head)).map_err(unreadable)?;
        let whole = Box::new(Cursor::new(head.clone()).chain(stream));
        stream = match head[..] {
            [] => return Err(Error::input("it is empty, so it has no queries")),
            [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(whole)),
            [0xfd, b'7', b'z', b'X', b'Z', ..] => {
                let decoder = Stream::new_stream_decoder(XZ_MEMORY, CONCATENATED);
                Box::new(XzDecoder::new_stream(whole, decoder.map_err(Error::input)?))
            }
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                let mut decoder = zstd::Decoder::new(whole).map_err(unreadable)?;
                decoder.window_log_max(MAX_WINDOW_LOG).map_err(unreadable)?;
                Box::new(decoder)
            }
            [0xa1, 0xb2, _, _, ..] | [_, _, 0xb2, 0xa1, ..] => return Ok((Format::Pcap, whole)),
            [0x0a, 0x0d, 0x0d, 0x0a, ..] => return Ok((Format::Pcapng, whole)),
            [b'P', b'K', 3, 4, ..] => return Err(unpack_first("a zip archive or a workbook")),
            [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => return Err(unpack_first("bzip2")),
            [0x04, 0x22, 0x4d, 0x18, ..] => return Err(unpack_first("LZ4")),
            _ => return Ok((Format::Text, whole)),
        };
    }
    Err(Error::input(format!(
        "it is compressed over {MAX_LAYERS} times"
    )))
}

pub fn unreadable(cause: io::Error) -> Error {
    Error::input(format!("it cannot be read: {cause}"))
}

fn unpack_first(format: &str) -> Error {
    Error::input(format!(
        "it is {format}; give the capture or list itself, plain or in gzip, xz or zstd"
    ))
}

struct Counted {
    file: File,
    done: u64,
    /// 0 for a pipe.
    total: u64,
    told: Option<Instant>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read(buffer)?;
        self.done += length as u64;
        if (self.told).is_some_and(|told| length == 0 || told.elapsed() > PROGRESS_EVERY) {
            eprintln!("progress {} {}", self.done, self.total);
            self.told = Some(Instant::now());
        }
        Ok(length)
    }
}
