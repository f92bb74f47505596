//! Lists and logs: encodings, separators, headers, times, names and types.
#![no_main]

use libfuzzer_sys::fuzz_target;
use pqdns_fuzz::{Input, importing, plant};

const LISTS: [&str; 14] = [
    "; dnsperf\nwww.example.com A\nexample.org IN MX\n1.0/25.2.0.192.in-addr.arpa TYPE12\n",
    "1,example.com\r\n2,b\u{fc}cher.de\r\n3,a\\.b\\009.co.uk\r\n",
    "\u{feff}Top\nrank;domain;type;count\n1E+03;\"a.com\";A;7\n2,0;https://c.org/x;16;1\n",
    "dns.qry.name\tdns.qry.type\nexample.com\t28 # a comment\n.\t2\n",
    "```\n| Rank | Site |\n| 1 | example.com |\n| 2 | #N/A |\n",
    "localhost\n*.example.com\n_dmarc.example.com\n",
    "      4 a.com\n      1 b.org\n",
    "02-Mar-2026 09:14:00.100 client @0x7f 192.0.2.1#53 (a.com): view x: query: a.com IN A +E(0)D (::1)\n",
    "[1772442840] unbound[8:0] info: ::1 a.com. A IN NOERROR 0.000000 1 45\n",
    "Dec 31 23:59:59 dnsmasq[6]: query[A] a.com from ::1\nJan  1 00:00:09 h last message repeated 2 times\n",
    "3/2/2026 9:14:00 AM 0E64 PACKET  0A UDP Rcv ::1 b4c2   Q [0001   D   NOERROR] A (1)a(3)com(0)\n",
    "#fields\tts\tid.orig_h\tid.resp_h\tquery\tqtype\n1772442840.5\t::1\t::2\ta\\x20.com\t1\n",
    "1772442840.000000000\t::1\t::2\t0\t0x1234\ta.com\t28\n1772442840.100000000\t::2\t::1\t1\t0x1234\ta.com\t28\n",
    "{\"T\":\"2026-03-02T09:14:00.5+03:00\",\"QH\":\"a.com\",\"QT\":\"A\",\"IP\":\"::1\"}\n",
];

fn seeds() -> impl Iterator<Item = Vec<u8>> {
    let utf16 = LISTS[2].encode_utf16().flat_map(u16::to_le_bytes).collect();
    let lists = LISTS.map(Vec::from).into_iter().chain([utf16]);
    lists.flat_map(|list| [0, 3].map(|flags| [&[flags], &list[..]].concat()))
}

fuzz_target!(init: plant(seeds()), |data: &[u8]| {
    let mut input = Input(data);
    let flags = input.byte();
    importing::check(input.0, flags & 1 != 0, (flags & 2 != 0).then_some(5));
});
