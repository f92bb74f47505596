//! Turns a zone file as editors save it into the plain ASCII with LF that Knot's scanner takes.

use std::io::Write;

const UTF8_BOM: &[u8] = b"\xef\xbb\xbf";
const NO_BREAK_SPACE: &[u8] = b"\xc2\xa0";
const DOS_END_OF_FILE: &[u8] = b"\x1a";

/// Line numbers are kept. An error says why the bytes are not text.
pub fn normalise(mut bytes: Vec<u8>) -> Result<Vec<u8>, &'static str> {
    if bytes.contains(&0) {
        return Err(
            "this is not text; a zone is uncompressed, in UTF-8, or in UTF-16 with a byte-order mark",
        );
    }
    if bytes.ends_with(DOS_END_OF_FILE) {
        bytes.pop();
    }
    if !bytes.is_ascii() || bytes.contains(&b'\r') {
        bytes = rewrite(&bytes);
    }
    if !bytes.ends_with(b"\n") {
        bytes.push(b'\n');
    }
    Ok(bytes)
}

#[derive(Clone, Copy, PartialEq)]
enum Within {
    Data,
    Quotes,
    Comment,
}

fn rewrite(mut rest: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(rest.len());
    let (mut within, mut escaped) = (Within::Data, false);
    while let Some(&first) = rest.first() {
        let (byte, length) = match first {
            b'\r' => {
                let returns = rest.iter().take_while(|&&byte| byte == b'\r').count();
                let ends_in_lf = rest.get(returns) == Some(&b'\n');
                (b'\n', if ends_in_lf { returns + 1 } else { 1 })
            }
            _ if within == Within::Quotes => (first, 1),
            _ if rest.starts_with(NO_BREAK_SPACE) => (b' ', NO_BREAK_SPACE.len()),
            // Files that were joined have a mark in the middle too.
            _ if rest.starts_with(UTF8_BOM) => {
                rest = &rest[UTF8_BOM.len()..];
                continue;
            }
            _ => (first, 1),
        };
        rest = &rest[length..];
        if within == Within::Quotes && !byte.is_ascii() {
            let backslash = if escaped { "" } else { "\\" };
            write!(out, "{backslash}{byte}").expect("a Vec takes any write");
        } else {
            out.push(byte);
        }
        within = match (within, byte) {
            (Within::Comment, b'\n') => Within::Data,
            _ if escaped => within,
            (Within::Data, b';') => Within::Comment,
            (Within::Data, b'"') => Within::Quotes,
            (Within::Quotes, b'"') => Within::Data,
            _ => within,
        };
        escaped = byte == b'\\' && !escaped;
    }
    out
}
