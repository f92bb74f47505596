//! The range and the templates of BIND's `$GENERATE`.

use std::io::Write;
use std::iter::StepBy;
use std::ops::RangeInclusive;

use super::lexer::{Fault, Word};

/// BIND's.
const MAX_WIDTH: usize = 127;

/// `START-STOP[/STEP]`.
pub fn range(text: &[u8]) -> Result<StepBy<RangeInclusive<i32>>, Fault> {
    let read = || {
        let text = str::from_utf8(text).ok()?;
        let (ends, step) = text.split_once('/').unwrap_or((text, "1"));
        let (start, stop) = ends.split_once('-')?;
        let (start, stop, step) = (start.parse().ok()?, stop.parse().ok()?, step.parse().ok()?);
        (start <= stop && step > 0).then(|| (start..=stop).step_by(step))
    };
    read().ok_or("the range is START-STOP or START-STOP/STEP, counting up from 0 or more".into())
}

/// The data's template. BIND takes one word, and reads what is between its quotes as many.
pub fn data_template(words: &[Word]) -> Vec<u8> {
    let mut template = Vec::new();
    if let [Word { text, .. }] = words {
        for (index, &byte) in text.iter().enumerate() {
            if !(words[0].quoted && text[index..].starts_with(b"\\\"")) {
                template.push(byte);
            }
        }
        return template;
    }
    for word in words {
        let quote: &[u8] = if word.quoted { b"\"" } else { b"" };
        let blank: &[u8] = if word.joined { b"" } else { b" " };
        template.extend([blank, quote, word.text, quote].concat());
    }
    template
}

/// Replaces each `$` and `${OFFSET,WIDTH,BASE}`. `$$` and `\$` are a dollar sign.
pub fn expand(mut template: &[u8], counter: i32) -> Result<Vec<u8>, Fault> {
    let mut text = Vec::with_capacity(template.len() + 8);
    loop {
        template = match template {
            [] => return Ok(text),
            [b'$', b'$', rest @ ..] => {
                text.push(b'$');
                rest
            }
            [b'$', b'{', rest @ ..] => {
                let end = rest.iter().position(|&byte| byte == b'}');
                let end = end.filter(|&end| write(&mut text, &rest[..end], counter).is_some());
                &rest[1 + end.ok_or(
                    "a modifier is ${OFFSET}, ${OFFSET,WIDTH} or ${OFFSET,WIDTH,BASE}, \
                     where BASE is d, o, x, X, n or N",
                )?..]
            }
            [b'$', rest @ ..] => {
                text.extend(counter.to_string().bytes());
                rest
            }
            [b'\\', byte, rest @ ..] => {
                text.extend([b'\\', *byte]);
                rest
            }
            [byte, rest @ ..] => {
                text.push(*byte);
                rest
            }
        };
    }
}

fn write(text: &mut Vec<u8>, modifier: &[u8], counter: i32) -> Option<()> {
    let mut parts = str::from_utf8(modifier).ok()?.splitn(3, ',');
    let value = counter.checked_add(parts.next()?.trim_start().parse().ok()?)?;
    let width = parts.next().unwrap_or("0").trim_start().parse().ok();
    let width = width.filter(|&width| width <= MAX_WIDTH)?;
    match parts.next().unwrap_or("d") {
        "d" => write!(text, "{value:0width$}"),
        "o" => write!(text, "{value:0width$o}"),
        "x" => write!(text, "{value:0width$x}"),
        "X" => write!(text, "{value:0width$X}"),
        "n" => text.write_all(&nibbles(&format!("{value:x}"), width)),
        "N" => text.write_all(&nibbles(&format!("{value:X}"), width)),
        _ => return None,
    }
    .ok()
}

/// A label a digit, lowest first, as under ip6.arpa. The width counts the dots too.
fn nibbles(hex: &str, width: usize) -> Vec<u8> {
    let digits = hex.bytes().rev().chain(std::iter::repeat(b'0'));
    let labels = digits.flat_map(|digit| [digit, b'.']);
    labels.take(width.max(2 * hex.len() - 1)).collect()
}
