//! Query lists: encodings, separators, headers, names and types.
#![no_main]

use libfuzzer_sys::fuzz_target;
use pqdns_fuzz::{Input, importing, plant};

const LISTS: [&str; 6] = [
    "; dnsperf\nwww.example.com A\nexample.org IN MX\n1.0/25.2.0.192.in-addr.arpa TYPE12\n",
    "1,example.com\r\n2,b\u{fc}cher.de\r\n3,a\\.b\\009.co.uk\r\n",
    "\u{feff}Top\nrank;domain;type;count\n1E+03;\"a.com\";A;7\n2,0;https://c.org/x;16;1\n",
    "dns.qry.name\tdns.qry.type\nexample.com\t28 # a comment\n.\t2\n",
    "```\n| Rank | Site |\n| 1 | example.com |\n| 2 | #N/A |\n",
    "localhost\n*.example.com\n_dmarc.example.com\n",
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
