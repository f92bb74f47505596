//! EDNS padding on encrypted streams, to the block lengths of RFC 8467.

use crate::message::{MAX_MESSAGE, Message, option};

pub const QUERY_BLOCK: usize = 128;
pub const ANSWER_BLOCK: usize = 468;

/// A message that cannot take the option, or has no room for it, stays as it is.
pub fn padded(bytes: Vec<u8>, block: usize) -> Vec<u8> {
    let with = |length: usize| {
        Message::parse(&bytes)?.with_option(option::PADDING, Some(&vec![0; length]))
    };
    with(0)
        .and_then(|least| with(least.len().next_multiple_of(block) - least.len()))
        .filter(|whole| whole.len() <= MAX_MESSAGE)
        .unwrap_or(bytes)
}

pub fn stripped(message: &Message) -> Vec<u8> {
    (message.with_option(option::PADDING, None)).unwrap_or_else(|| message.bytes.to_vec())
}
