//! The PROXY protocol's header, in which a load balancer names the real client.

use std::net::IpAddr;

const VERSION_2: &[u8] = b"\r\n\r\n\0\r\nQUIT\n";
const VERSION_1: &[u8] = b"PROXY ";
const MAX_VERSION_1: usize = 107;

pub fn starts(data: &[u8]) -> bool {
    data.starts_with(VERSION_2) || data.starts_with(VERSION_1)
}

/// `None` if it is too soon to say.
pub fn length(data: &[u8]) -> Option<usize> {
    if data.starts_with(VERSION_2) {
        return Some(16 + usize::from(u16::from_be_bytes(*data.get(14..)?.first_chunk()?)));
    }
    let end = (data.iter().take(MAX_VERSION_1)).position(|&byte| byte == b'\n');
    (end.map(|end| end + 1)).or((data.len() >= MAX_VERSION_1).then_some(MAX_VERSION_1))
}

/// `None` where the balancer speaks for itself.
pub fn client(header: &[u8]) -> Option<IpAddr> {
    match header.strip_prefix(VERSION_2) {
        Some([0x21, 0x10..=0x1f, _, _, ends @ ..]) => Some((*ends.first_chunk::<4>()?).into()),
        Some([0x21, 0x20..=0x2f, _, _, ends @ ..]) => Some((*ends.first_chunk::<16>()?).into()),
        Some(_) => None,
        None => str::from_utf8(header).ok()?.split(' ').nth(2)?.parse().ok(),
    }
}
