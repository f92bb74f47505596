//! The lines of a text file that say something, however it was saved.

use std::io::{BufRead, BufReader, Read};

use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::{Error, Result};
use crate::input::unreadable;

/// The one comment that says something: a header.
pub const ZEEK_FIELDS: &str = "#fields\t";
const MAX_LINE: usize = 64 << 10;
const NOT_TEXT: &str = "it is neither pcap, pcapng nor dnstap, nor text in UTF-8, \
    or in UTF-16 with a byte-order mark";

#[derive(Clone)]
pub struct Line {
    pub number: u64,
    pub text: String,
}

pub struct Lines {
    text: Box<dyn BufRead>,
    number: u64,
    after_return: bool,
    /// Comments and blank lines so far.
    pub comments: u64,
}

impl Line {
    pub fn excerpt(&self) -> String {
        format!(
            "{:?}",
            self.text.trim().chars().take(160).collect::<String>()
        )
    }

    pub fn starts_with_semicolon(&self) -> bool {
        self.text.trim_start().starts_with(';')
    }
}

impl Lines {
    pub fn new(stream: impl Read + 'static) -> Self {
        let text = (DecodeReaderBytesBuilder::new()
            .encoding(Some(UTF_8))
            .bom_override(true))
        .build(stream);
        Self {
            text: Box::new(BufReader::new(text)),
            comments: 0,
            number: 0,
            after_return: false,
        }
    }

    /// A line ends in LF, CRLF or CR.
    fn raw(&mut self) -> Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        loop {
            let buffer = self.text.fill_buf().map_err(unreadable)?;
            if buffer.is_empty() {
                return Ok((!line.is_empty()).then_some(line));
            }
            if std::mem::take(&mut self.after_return) && buffer[0] == b'\n' {
                self.text.consume(1);
                continue;
            }
            let end = buffer.iter().position(|byte| b"\r\n".contains(byte));
            let length = end.unwrap_or(buffer.len());
            line.extend(&buffer[..length]);
            self.after_return = buffer.get(length) == Some(&b'\r');
            self.text.consume(length + usize::from(end.is_some()));
            if line.contains(&0) {
                return Err(Error::input(format!(
                    "{NOT_TEXT} (line {} has a NUL)",
                    self.number + 1
                )));
            }
            if line.len() > MAX_LINE {
                return Err(Error::input(format!(
                    "line {} is over {} KiB long",
                    self.number + 1,
                    MAX_LINE >> 10
                )));
            }
            if end.is_some() {
                return Ok(Some(line));
            }
        }
    }
}

impl Iterator for Lines {
    type Item = Result<Line>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let bytes = match self.raw().transpose()? {
                Ok(bytes) => bytes,
                Err(error) => return Some(Err(error)),
            };
            self.number += 1;
            let mut text = String::from_utf8(bytes).expect("the decoder gives UTF-8");
            // Files that were joined or pasted have these in the middle.
            const INVISIBLE: [char; 3] = ['\u{feff}', '\u{200b}', '\u{1a}'];
            if text.contains(INVISIBLE) {
                text = text.replace(INVISIBLE, "");
            }
            if text.contains('\u{a0}') {
                text = text.replace('\u{a0}', " ");
            }
            let is_blank = |text: &str| {
                text.chars()
                    .all(|c| c.is_whitespace() || ",;\"|-+:".contains(c))
            };
            if text.starts_with(ZEEK_FIELDS) || !is_blank(without_comment(&text)) {
                return Some(Ok(Line {
                    number: self.number,
                    text,
                }));
            }
            self.comments += 1;
        }
    }
}

/// Whether `;` starts a comment depends on the layout.
pub fn without_comment(text: &str) -> &str {
    // A column's heading, and a spreadsheet's errors.
    const CELLS: [&str; 8] = [
        "#,", "#;", "#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!",
    ];
    let start = text.trim_start();
    if start.starts_with("```") || start.starts_with("sep=") {
        return "";
    }
    let comment = text.match_indices('#').find(|&(at, _)| {
        let starts_word = text[..at]
            .chars()
            .next_back()
            .is_none_or(char::is_whitespace);
        starts_word && !CELLS.iter().any(|cell| text[at..].starts_with(cell))
    });
    &text[..comment.map_or(text.len(), |(at, _)| at)]
}
