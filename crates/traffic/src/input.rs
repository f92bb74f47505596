//! Opens a file by what it holds, whatever it is called.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::rc::Rc;
use std::time::{Duration, Instant};

use bzip2::read::MultiBzDecoder;
use flate2::read::MultiGzDecoder;
use liblzma::read::XzDecoder;
use liblzma::stream::{CONCATENATED, Stream};

use crate::error::{Error, Result};

/// Enough for the first packet or line.
const HEAD: u64 = 32 << 10;
const MAX_LAYERS: usize = 3;
/// `xz -9` needs 65 MiB, and `zstd --long` 128 MiB.
const MAX_WINDOW_LOG: u32 = 28;
/// liblzma counts its own state against the limit.
const XZ_MEMORY: u64 = (1 << MAX_WINDOW_LOG) + (1 << 20);
const PROGRESS_EVERY: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
pub enum Format {
    Pcap,
    Pcapng,
    Dnstap,
    Text,
}

pub struct Input {
    pub format: Format,
    /// The start of `stream`.
    pub head: Vec<u8>,
    pub stream: Box<dyn Read>,
}

impl Input {
    /// Whether one is a copy of the other, perhaps taken before it was whole.
    pub fn is_like(&self, other: &Self) -> bool {
        let shorter = self.head.len().min(other.head.len());
        self.head[..shorter] == other.head[..shorter]
    }
}

pub fn open(file: File, progress: &Rc<Progress>) -> Result<Input> {
    let progress = progress.clone();
    let mut stream: Box<dyn Read> = Box::new(BufReader::with_capacity(
        1 << 16,
        Counted { file, progress },
    ));
    for _ in 0..=MAX_LAYERS {
        let mut head = Vec::new();
        // What precedes a fault in a compressed file can still be used.
        let rest: Box<dyn Read> = match stream.by_ref().take(HEAD).read_to_end(&mut head) {
            Ok(_) => stream,
            Err(cause) if head.len() < 16 => return Err(unreadable(cause)),
            Err(cause) => Box::new(Failing(cause)),
        };
        let whole = Box::new(Cursor::new(head.clone()).chain(rest));
        let format = match head[..] {
            [0x1f, 0x8b, ..] => {
                stream = Box::new(MultiGzDecoder::new(whole));
                continue;
            }
            [0xfd, b'7', b'z', b'X', b'Z', ..] => {
                let decoder = Stream::new_stream_decoder(XZ_MEMORY, CONCATENATED);
                stream = Box::new(XzDecoder::new_stream(whole, decoder.map_err(Error::input)?));
                continue;
            }
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                let mut decoder = zstd::Decoder::new(whole).map_err(unreadable)?;
                decoder.window_log_max(MAX_WINDOW_LOG).map_err(unreadable)?;
                stream = Box::new(decoder);
                continue;
            }
            [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] | [b'B', b'Z', b'h', _, 0x17, 0x72, ..] => {
                stream = Box::new(MultiBzDecoder::new(whole));
                continue;
            }
            [0xa1, 0xb2, _, _, ..] | [_, _, 0xb2, 0xa1, ..] => Format::Pcap,
            [0x0a, 0x0d, 0x0d, 0x0a, ..] => Format::Pcapng,
            // Frame Streams' escape, and its START.
            [0, 0, 0, 0, 0, 0, _, _, 0, 0, 0, 2, ..] => Format::Dnstap,
            [b'P', b'K', 3, 4, ..] => return Err(unpack_first("a zip archive or a workbook")),
            [0x04, 0x22, 0x4d, 0x18, ..] => return Err(unpack_first("LZ4")),
            _ if head.get(257..262) == Some(b"ustar") => return Err(unpack_first("a tar archive")),
            _ if head.starts_with(b"SQLite format 3\0") => {
                return Err(Error::input(
                    "it is an SQLite database; if it is Pi-hole's, give the output of: \
                     sqlite3 -header -csv pihole-FTL.db 'SELECT * FROM queries'",
                ));
            }
            _ => Format::Text,
        };
        return Ok(Input {
            format,
            head,
            stream: whole,
        });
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
        "it is {format}; give the files themselves, plain or in gzip, bzip2, xz or zstd"
    ))
}

struct Failing(io::Error);

impl Read for Failing {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::other(self.0.to_string()))
    }
}

/// The bytes read of all files.
pub struct Progress {
    done: Cell<u64>,
    /// A pipe adds nothing.
    total: u64,
    told: Cell<Option<Instant>>,
}

impl Progress {
    pub fn of(files: &[File], is_told: bool) -> Rc<Self> {
        Rc::new(Self {
            done: Cell::new(0),
            total: (files.iter().flat_map(File::metadata).map(|file| file.len())).sum(),
            told: Cell::new(is_told.then(Instant::now)),
        })
    }
}

struct Counted {
    file: File,
    progress: Rc<Progress>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read(buffer)?;
        let Progress { done, total, told } = &*self.progress;
        done.set(done.get() + length as u64);
        if (told.get()).is_some_and(|told| length == 0 || told.elapsed() > PROGRESS_EVERY) {
            eprintln!("progress {} {total}", done.get());
            told.set(Some(Instant::now()));
        }
        Ok(length)
    }
}
