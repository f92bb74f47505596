//! DNS cookies (RFC 7873): a server's, made as RFC 9018 says, and those that a client keeps.
//!
//! A cookie goes one hop: a sidecar takes its client's out of the query, and puts one of its own
//! into the response. A server cookie is valid for an hour, and a response renews it after half an
//! hour. ARRF's maps and fragments and TurboDNS's SYN-ACKs carry none, so a resolver that gets
//! nothing else from a server fetches a new cookie once an hour.

use std::hash::Hasher;
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

use siphasher::{sip, sip128};
use subtle::ConstantTimeEq;

use crate::message::OPTION_HEADER;
use crate::table::Table;

const CLIENT_SIZE: usize = 8;
/// The most that a cookie adds to a message: another server's own part may have 32 bytes.
pub const MAX_GROWTH: usize = OPTION_HEADER + CLIENT_SIZE + 32;

/// Version 1, and three reserved bytes.
const VERSION: [u8; 4] = [1, 0, 0, 0];
const LIFETIME_SECONDS: u32 = 3600;
const RENEW_AFTER_SECONDS: u32 = 1800;
const KEY_SECONDS: u32 = 86_400;

/// The client's part, then the server's: version, timestamp and hash.
pub type Cookie = [u8; CLIENT_SIZE + 16];

/// The client's part of a cookie; `None` if the whole has a length that no cookie has.
fn client_part(cookie: &[u8]) -> Option<&[u8; CLIENT_SIZE]> {
    cookie
        .first_chunk()
        .filter(|_| matches!(cookie.len(), CLIENT_SIZE | 16..=40))
}

fn write_address(hasher: &mut impl Hasher, address: IpAddr) {
    match address {
        IpAddr::V4(address) => hasher.write(&address.octets()),
        IpAddr::V6(address) => hasher.write(&address.octets()),
    }
}

fn calculate(key: &[u8; 16], client: &[u8; CLIENT_SIZE], time: u32, address: IpAddr) -> Cookie {
    let mut cookie = Cookie::default();
    cookie[..8].copy_from_slice(client);
    cookie[8..12].copy_from_slice(&VERSION);
    cookie[12..16].copy_from_slice(&time.to_be_bytes());
    let mut hasher = sip::SipHasher24::new_with_key(key);
    hasher.write(&cookie[..16]);
    write_address(&mut hasher, address);
    cookie[16..].copy_from_slice(&hasher.finish().to_le_bytes());
    cookie
}

/// Makes and checks a server's cookies. It keeps nothing about clients.
pub struct Issuer {
    /// Draws each day's key from the random secret.
    source: sip128::SipHasher24,
    revocations: u32,
    unix_time: Option<(Instant, u32)>,
}

impl Issuer {
    pub fn new(secret: &[u8; 32], unix_time: Option<(Instant, u32)>) -> Self {
        let key = std::array::from_fn(|index| secret[index]);
        Self {
            source: sip128::SipHasher24::new_with_key(&key),
            revocations: 0,
            unix_time,
        }
    }

    /// Makes every cookie invalid.
    pub fn revoke(&mut self) {
        self.revocations += 1;
    }

    /// The cookie to send back, and whether the one `presented` is valid. `None` if it is malformed.
    pub fn check(
        &mut self,
        now: Instant,
        from: IpAddr,
        presented: &[u8],
    ) -> Option<(Cookie, bool)> {
        let client = client_part(presented)?;
        let (then, seconds) = *self.unix_time.get_or_insert((now, 0));
        let time = seconds.wrapping_add((now - then).as_secs() as u32);
        let made_at = |time: u32| {
            let draw = [self.revocations, time / KEY_SECONDS].map(u32::to_be_bytes);
            let key = self.source.hash(draw.as_flattened()).as_bytes();
            calculate(&key, client, time, from)
        };
        let issued = presented
            .get(12..)
            .and_then(|rest| Some(u32::from_be_bytes(*rest.first_chunk()?)))
            .filter(|&issued| time.wrapping_sub(issued) <= LIFETIME_SECONDS)
            .filter(|&issued| made_at(issued).ct_eq(presented).into());
        let fresh = issued.filter(|&issued| time.wrapping_sub(issued) <= RENEW_AFTER_SECONDS);
        Some((made_at(fresh.unwrap_or(time)), issued.is_some()))
    }
}

/// The cookies that a client holds, by server.
pub struct Jar {
    source: sip::SipHasher24,
    pub kept: Table<SocketAddr, Vec<u8>>,
}

impl Jar {
    pub fn new(secret: &[u8; 32], memory: usize) -> Self {
        let key = std::array::from_fn(|index| secret[16 + index]);
        Self {
            source: sip::SipHasher24::new_with_key(&key),
            kept: Table::new(memory, Duration::from_secs(LIFETIME_SECONDS.into())),
        }
    }

    /// Each server gets a client cookie of its own, so that none can use another's.
    fn own_part(&self, server: SocketAddr) -> [u8; CLIENT_SIZE] {
        let mut hasher = self.source;
        write_address(&mut hasher, server.ip());
        hasher.finish().to_le_bytes()
    }

    /// What to send to `server`.
    pub fn get(&self, server: SocketAddr) -> Vec<u8> {
        let kept = self.kept.get(&server).cloned();
        kept.unwrap_or_else(|| self.own_part(server).to_vec())
    }

    /// Keeps the cookie of a response. False if it does not repeat the client's part.
    pub fn keep(&mut self, now: Instant, server: SocketAddr, cookie: &[u8]) -> bool {
        let ours = client_part(cookie) == Some(&self.own_part(server));
        if ours && self.kept.get(&server).is_none_or(|kept| kept != cookie) {
            self.kept.insert(now, server, cookie.to_vec(), cookie.len());
        }
        ours
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLIENT: IpAddr = IpAddr::V4(std::net::Ipv4Addr::new(198, 18, 0, 1));

    fn issuer(secret: u8, unix_time: Option<(Instant, u32)>) -> Issuer {
        Issuer::new(&[secret; 32], unix_time)
    }

    #[test]
    fn cookies_are_those_of_rfc_9018_appendix_a() {
        for (key, client, address, time, server) in [
            (
                0xe5e973e5a6b2a43f48e7dc849e37bfcf_u128,
                0x2464c4abcf10c957_u64,
                "198.51.100.100",
                1_559_731_985,
                0x010000005cf79f111f8130c3eee29480_u128,
            ),
            (
                0x445536bcd2513298075a5d379663c962,
                0x22681ab97d52c298,
                "2001:db8:220:1:59de:d0f4:8769:82b8",
                1_559_741_961,
                0x010000005cf7c609a6bb79d16625507a,
            ),
        ] {
            let (key, client) = (key.to_be_bytes(), client.to_be_bytes());
            assert_eq!(
                calculate(&key, &client, time, address.parse().unwrap())[..],
                [&client[..], &server.to_be_bytes()].concat()
            );
        }
    }

    #[test]
    fn a_cookie_is_valid_only_whole_unchanged_and_for_its_address_and_secret() {
        let (mut own, now) = (issuer(1, None), Instant::now());
        let (cookie, valid) = own.check(now, CLIENT, b"12345678").unwrap();
        assert!(!valid);
        assert_eq!(own.check(now, CLIENT, &cookie), Some((cookie, true)));
        for index in 0..cookie.len() {
            let mut changed = cookie;
            changed[index] ^= 1;
            assert!(!own.check(now, CLIENT, &changed).unwrap().1);
            let cut = own.check(now, CLIENT, &cookie[..index]);
            let well_formed = index == 8 || index >= 16;
            assert_eq!(cut.map(|(_, valid)| valid), well_formed.then_some(false));
        }
        assert!(!own.check(now, [198, 18, 0, 2].into(), &cookie).unwrap().1);
        assert!(!issuer(2, None).check(now, CLIENT, &cookie).unwrap().1);
        own.revoke();
        assert!(!own.check(now, CLIENT, &cookie).unwrap().1);
    }

    #[test]
    fn a_cookie_is_renewed_after_half_an_hour_and_lasts_one_even_across_a_change_of_key() {
        let now = Instant::now();
        for start in [1_800_000_000, KEY_SECONDS - 1, u32::MAX] {
            let mut issuer = issuer(1, Some((now, start)));
            let (first, _) = issuer.check(now, CLIENT, b"12345678").unwrap();
            assert_eq!(first[12..16], start.to_be_bytes());
            let later = [1800, 1801, 3600, 3601].map(|seconds| {
                let then = now + Duration::from_secs(seconds);
                let (cookie, valid) = issuer.check(then, CLIENT, &first).unwrap();
                (cookie == first, valid)
            });
            assert_eq!(
                later,
                [(true, true), (false, true), (false, true), (false, false)]
            );
        }
    }
}
