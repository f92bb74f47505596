//! Splits a zone file into entries, and those into words (RFC 1035, 5.1).

use std::borrow::Cow;

const NO_BREAK_SPACE: &[u8] = "\u{a0}".as_bytes();

/// Why a word or an entry cannot be read.
pub type Fault = Cow<'static, str>;

#[derive(Clone, Copy, Debug)]
pub struct Word<'a> {
    /// Without its quotes, but with its escapes.
    pub text: &'a [u8],
    pub quoted: bool,
    /// Whether it follows the previous word with no blank between, as in `alpn="h2"`.
    pub joined: bool,
    /// Whether it is bare, and a `)` follows with no blank between.
    pub closes: bool,
}

impl Word<'_> {
    pub fn is(&self, keyword: &str) -> bool {
        !self.quoted && self.text.eq_ignore_ascii_case(keyword.as_bytes())
    }
}

/// A record or a directive: one line, or several between parentheses.
#[derive(Default)]
pub struct Entry<'a> {
    pub words: Vec<Word<'a>>,
    /// Whether it starts with a blank, and so has the previous record's owner.
    pub indented: bool,
    /// Its first line's number.
    pub line: u64,
    /// The text from that line on.
    pub source: &'a [u8],
}

pub struct Lexer<'a> {
    rest: &'a [u8],
    line: u64,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self {
            rest: text,
            line: 1,
        }
    }

    /// Fills `entry` with the next one, if there is one.
    pub fn next(&mut self, entry: &mut Entry<'a>) -> Result<bool, Fault> {
        entry.words.clear();
        while entry.words.is_empty() && !self.rest.is_empty() {
            (entry.line, entry.source) = (self.line, self.rest);
            entry.indented = blank(self.rest) > 0;
            self.words(&mut entry.words)?;
        }
        Ok(!entry.words.is_empty())
    }

    fn words(&mut self, words: &mut Vec<Word<'a>>) -> Result<(), Fault> {
        let (mut depth, mut joined) = (0_usize, false);
        while let Some(&first) = self.rest.first() {
            let (count, rest) = (words.len(), self.rest);
            let mut push = |text: &'a [u8], quoted: bool| {
                words.push(Word {
                    text,
                    quoted,
                    joined,
                    closes: !quoted && rest.get(text.len()) == Some(&b')'),
                });
            };
            let length = match first {
                b'\r' | b'\n' => {
                    self.line += 1;
                    self.rest = &self.rest[line_end(self.rest)..];
                    if depth == 0 {
                        return Ok(());
                    }
                    0
                }
                b';' => first_line(self.rest).len(),
                b'(' => {
                    depth += 1;
                    1
                }
                b')' => {
                    depth = depth.checked_sub(1).ok_or("a ')' closes nothing")?;
                    1
                }
                b'"' => {
                    let text = quoted(&self.rest[1..], depth > 0).ok_or("unclosed quotes")?;
                    self.line += text.iter().filter(|&&byte| byte == b'\n').count() as u64;
                    push(text, true);
                    text.len() + 2
                }
                _ if blank(self.rest) > 0 => blank(self.rest),
                _ => {
                    let text = bare(self.rest);
                    push(text, false);
                    text.len()
                }
            };
            joined = words.len() > count;
            self.rest = &self.rest[length..];
        }
        match depth {
            0 => Ok(()),
            _ => Err("unclosed parenthesis".into()),
        }
    }
}

/// The length of the blank that `text` starts with. Web pages give no-break spaces.
fn blank(text: &[u8]) -> usize {
    match text {
        [b' ' | b'\t', ..] => 1,
        _ if text.starts_with(NO_BREAK_SPACE) => NO_BREAK_SPACE.len(),
        _ => 0,
    }
}

fn line_end(text: &[u8]) -> usize {
    1 + usize::from(text.starts_with(b"\r\n"))
}

pub fn first_line(text: &[u8]) -> &[u8] {
    &text[..memchr::memchr2(b'\r', b'\n', text).unwrap_or(text.len())]
}

fn bare(text: &[u8]) -> &[u8] {
    /// Most of a signed zone is long words, so their bytes take one look-up each.
    static PLAIN: [bool; 256] = {
        let (mut plain, mut special) = ([true; 256], b" \t\r\n;()\"\\\xc2".as_slice());
        while let [byte, rest @ ..] = special {
            (plain[*byte as usize], special) = (false, rest);
        }
        plain
    };
    let mut end = 0;
    loop {
        end += (text[end..].iter())
            .take_while(|&&byte| PLAIN[usize::from(byte)])
            .count();
        end += match text[end..] {
            [b'\\'] | [b'\\', b'\r' | b'\n', ..] => 1,
            [b'\\', ..] => 2,
            [0xc2, ..] if blank(&text[end..]) == 0 => 1,
            _ => return &text[..end],
        };
    }
}

/// Up to the closing quote. As in Knot, that may be on a later line only between parentheses.
fn quoted(text: &[u8], multiline: bool) -> Option<&[u8]> {
    let mut end = 0;
    loop {
        end += match *text.get(end)? {
            b'"' => return Some(&text[..end]),
            b'\n' if !multiline => return None,
            b'\\' => 1 + line_end(&text[end + 1..]),
            _ => 1,
        };
    }
}

/// Takes one byte from `text`, which may be written as an escape.
pub fn take_byte(text: &mut &[u8], radix: u32) -> Result<u8, Fault> {
    let (byte, length) = match **text {
        [b'\\', b'0'..=b'9', ..] => {
            let digits = text
                .get(1..4)
                .and_then(|digits| str::from_utf8(digits).ok());
            let byte = digits.and_then(|digits| u8::from_str_radix(digits, radix).ok());
            (byte.ok_or("an escape has three digits, up to \\255")?, 4)
        }
        [b'\\', b'\r', b'\n', ..] => (b'\n', 3),
        [b'\\', byte, ..] => (byte, 2),
        [b'\\'] | [] => return Err("a backslash escapes nothing".into()),
        [b'\r', b'\n', ..] => (b'\n', 2),
        [byte, ..] => (byte, 1),
    };
    *text = &text[length..];
    Ok(byte)
}

pub fn unescape(mut text: &[u8], radix: u32) -> Result<Vec<u8>, Fault> {
    let mut bytes = Vec::with_capacity(text.len());
    while !text.is_empty() {
        bytes.push(take_byte(&mut text, radix)?);
    }
    Ok(bytes)
}

/// Text of the file, made short and safe for a message.
pub fn shown(text: &[u8]) -> String {
    const CHARACTERS: usize = 80;
    let text = String::from_utf8_lossy(&text[..text.len().min(16 * CHARACTERS)]);
    let words = Vec::from_iter(text.split_whitespace()).join(" ");
    let start = String::from_iter(words.chars().take(CHARACTERS));
    start.replace(char::is_control, "?")
}
