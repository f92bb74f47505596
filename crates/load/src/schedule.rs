//! Which of a pellet's queries is sent when, and by which client.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufWriter, Write};
use std::iter;
use std::path::PathBuf;

use anyhow::{Context, Result};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use rustc_hash::FxHashSet;
use serde::Deserialize;
use serde_json::json;

use crate::clock::{MILLISECOND, SECOND};
use crate::exchange::MAX_WAIT;
use crate::input::{self, BadInput, check_range};
use crate::message::Query;
use crate::pellet::{self, Pellet};

/// The analysis holds each one's latency in memory.
const MAX_QUERIES: usize = 20_000_000;
const MAX_COPIES: u32 = 1000;

/// DNS Shotgun looks at the clock once in this many packets, and sends those between at once.
const SHOTGUN_BURST: usize = 128;
/// Bounds the padding at 200 MB.
const MAX_BURSTS: u64 = 100_000;
/// Before the first query, for Shotgun's sender to start, and after the last, because it drops what
/// it has not sent when the pellet ends.
const SHOTGUN_MARGIN: u64 = SECOND;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Timing {
    speed: Option<f64>,
    copies: Option<u32>,
    /// Queries a second, evenly spaced, in place of the pellet's times, `speed` and `copies`.
    rate: Option<f64>,
    duration_ns: Option<u64>,
    /// With a rate, how many queries into the pellet to begin.
    #[serde(default)]
    skip: u64,
    #[serde(default)]
    pub seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slot {
    /// Since the start.
    pub time: u64,
    pub client: u64,
    /// Its place in the pellet.
    pub entry: u32,
}

pub type Slots<'a> = Box<dyn Iterator<Item = Slot> + 'a>;

/// What a timing makes of a pellet. It has at least one query.
pub struct Schedule<'a> {
    pub timing: &'a Timing,
    pub pellet: &'a Pellet,
    pub queries: usize,
    /// One more than the highest client's number.
    pub clients: u64,
    /// From the first query to the last.
    length: u64,
}

impl<'a> Schedule<'a> {
    pub fn new(timing: &'a Timing, pellet: &'a Pellet) -> Result<Self, BadInput> {
        check_range("speed", timing.speed.unwrap_or(1.0), 1e-3..=1e6)?;
        check_range("copies", timing.copies.unwrap_or(1), 1..=MAX_COPIES)?;
        check_range("rate", timing.rate.unwrap_or(1.0), 1e-3..=1e8)?;
        check_range("durationNs", timing.duration_ns.unwrap_or(1), 1..=MAX_WAIT)?;
        if timing.skip > 0 && timing.rate.is_none() {
            return Err(BadInput("skip needs a rate".into()));
        }
        let mut schedule = Self {
            timing,
            pellet,
            queries: 0,
            clients: 0,
            length: 0,
        };
        for slot in schedule.slots().take(MAX_QUERIES + 1) {
            schedule.queries += 1;
            schedule.clients = schedule.clients.max(slot.client + 1);
            schedule.length = slot.time;
        }
        if schedule.queries > MAX_QUERIES {
            return Err(BadInput(format!(
                "that is over {MAX_QUERIES} queries; lower the duration, rate or copies"
            )));
        }
        if schedule.length > MAX_WAIT {
            return Err(BadInput(
                "that would take over a day; set a duration, speed or rate".into(),
            ));
        }
        Ok(schedule)
    }

    /// In order of time. They are worked out as they are needed, and are the same each time.
    pub fn slots(&self) -> Slots<'a> {
        let Self { timing, pellet, .. } = *self;
        let end = timing.duration_ns.unwrap_or(u64::MAX);
        let in_time = move |slot: &Slot| slot.time < end;
        let Some(rate) = timing.rate else {
            let (speed, copies) = (timing.speed.unwrap_or(1.0), timing.copies.unwrap_or(1));
            return Box::new(as_captured(pellet, speed, copies, timing.seed).take_while(in_time));
        };
        let most = timing
            .duration_ns
            .map_or(pellet.entries.len(), |_| usize::MAX);
        Box::new(
            evenly(pellet, rate, timing.skip)
                .take(most)
                .take_while(in_time),
        )
    }
}

fn length(slots: &[Slot]) -> u64 {
    slots.last().map_or(0, |slot| slot.time)
}

fn evenly(pellet: &Pellet, rate: f64, skip: u64) -> impl Iterator<Item = Slot> {
    let total = pellet.entries.len() as u64;
    (0..).map(move |index: u64| {
        let entry = (skip % total + index) % total;
        Slot {
            time: (index as f64 * SECOND as f64 / rate) as u64,
            client: pellet.entries[entry as usize].client.into(),
            entry: entry as u32,
        }
    })
}

/// The first copy keeps the pellet's times. Each other begins at a random moment of the pellet and
/// wraps round, so that the copies neither ask in step nor make the replay longer.
fn as_captured(pellet: &Pellet, speed: f64, copies: u32, seed: u64) -> impl Iterator<Item = Slot> {
    let entries = &pellet.entries;
    let (total, last) = (entries.len(), entries[entries.len() - 1].time);
    // One mean gap separates the last query from the first.
    let period = last + (last / (total as u64 - 1).max(1)).max(1);
    let mut random = StdRng::seed_from_u64(seed);
    let starts: Vec<_> = (0..copies)
        .map(|copy| {
            if copy == 0 {
                0
            } else {
                random.random_range(0..period)
            }
        })
        .map(|moment| (moment, entries.partition_point(|entry| entry.time < moment)))
        .collect();
    let step = move |copy: usize, sent: usize| {
        let (moment, first) = starts[copy];
        let entry = (first + sent) % total;
        let time = (entries[entry].time + period - moment) % period;
        Reverse((time, copy, sent, entry))
    };
    let mut next: BinaryHeap<_> = (0..copies as usize).map(|copy| step(copy, 0)).collect();
    iter::from_fn(move || {
        let Reverse((time, copy, sent, entry)) = next.pop()?;
        if sent + 1 < total {
            next.push(step(copy, sent + 1));
        }
        Some(Slot {
            time: (time as f64 / speed) as u64,
            client: copy as u64 * u64::from(pellet.clients) + u64::from(entries[entry].client),
            entry: entry as u32,
        })
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Request {
    pellet: PathBuf,
    #[serde(default)]
    timing: Timing,
    /// Where to write the pellet for DNS Shotgun.
    output: Option<PathBuf>,
}

pub fn run(input: &mut impl BufRead, output: &mut impl Write) -> Result<()> {
    let request: Request = input::read(input)?;
    let pellet = Pellet::open(&request.pellet)?;
    let schedule = Schedule::new(&request.timing, &pellet)?;
    let clients: FxHashSet<_> = schedule.slots().map(|slot| slot.client).collect();
    let mut plan = json!({
        "queries": schedule.queries,
        "clients": clients.len(),
        "durationNs": schedule.length,
    });
    if let Some(path) = &request.output {
        let slots: Vec<_> = schedule.slots().collect();
        let bursts = File::create(path)
            .and_then(|file| write_for_shotgun(&mut BufWriter::new(file), &pellet, &slots))
            .with_context(|| format!("cannot write {}", path.display()))?;
        plan["bursts"] = json!(bursts);
    }
    input::print(output, &plan)
}

/// Fills each of Shotgun's bursts with empty packets, which it passes over, so that a burst holds
/// only the queries of one millisecond. Returns each burst's time and its number of queries.
fn write_for_shotgun(
    out: &mut impl Write,
    pellet: &Pellet,
    slots: &[Slot],
) -> io::Result<Vec<(u64, usize)>> {
    let width = match slots.len() as u64 {
        ..=MAX_BURSTS => MILLISECOND,
        _ => MILLISECOND.max(length(slots) / MAX_BURSTS),
    };
    let pad = |out: &mut _, time, count| {
        (0..count).try_for_each(|_| pellet::write_record_header(out, time, 0))
    };
    out.write_all(pellet::HEADER)?;
    // The first packet only starts its clock, and the first burst does not wait.
    pad(out, 0, SHOTGUN_BURST)?;
    let (mut id, mut bursts) = (0u16, Vec::new());
    let moments = slots.chunk_by(|one, other| one.time / width == other.time / width);
    for burst in moments.flat_map(|moment| moment.chunks(SHOTGUN_BURST)) {
        let time = SHOTGUN_MARGIN + burst[0].time;
        bursts.push((burst[0].time, burst.len()));
        for slot in burst {
            // Over TCP, Shotgun tells a client's queries apart by the pellet's IDs.
            id = id.wrapping_add(1);
            let query = Query::replayed(id, pellet.message(slot.entry as usize));
            pellet::write_query(out, time, slot.client, query.as_slice())?;
        }
        pad(out, time, SHOTGUN_BURST - burst.len())?;
    }
    pad(out, length(slots) + 2 * SHOTGUN_MARGIN, SHOTGUN_BURST)?;
    out.flush().map(|()| bursts)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::pellet::tests::bytes;

    /// The (microsecond, client, entry) of each slot.
    fn slots(timing: serde_json::Value) -> Vec<(u64, u64, u32)> {
        let pellet = Pellet::parse(bytes(&[(0, 5), (100, 6), (400, 5)])).unwrap();
        let timing: Timing = serde_json::from_value(timing).unwrap();
        Schedule::new(&timing, &pellet)
            .unwrap()
            .slots()
            .map(|s| (s.time / 1000, s.client, s.entry))
            .collect()
    }

    #[test]
    fn speed_divides_the_times_and_duration_cuts_them() {
        assert_eq!(
            slots(json!({"speed": 4})),
            [(0, 0, 0), (25, 1, 1), (100, 0, 2)]
        );
        assert_eq!(slots(json!({"speed": 4, "durationNs": 100_000})).len(), 2);
    }

    #[test]
    fn a_rate_goes_through_the_pellet_once_or_until_the_duration() {
        assert_eq!(
            slots(json!({"rate": 1000})),
            [(0, 0, 0), (1000, 1, 1), (2000, 0, 2)]
        );
        let repeated = slots(json!({"rate": 1000, "durationNs": 4_000_000, "skip": 5}));
        assert_eq!(
            repeated,
            [(0, 0, 2), (1000, 0, 0), (2000, 1, 1), (3000, 0, 2)]
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn each_copy_asks_everything_once_as_clients_of_its_own(
            mut queries in prop::collection::vec((0..50u64, 0..4u64), 1..20),
            copies in 1..6u32,
            seed: u64,
        ) {
            queries.sort();
            let pellet = Pellet::parse(bytes(&queries)).unwrap();
            let timing = Timing { copies: Some(copies), seed, ..Timing::default() };
            let slots: Vec<_> = Schedule::new(&timing, &pellet).unwrap().slots().collect();
            prop_assert!(slots.is_sorted_by_key(|slot| slot.time) && slots[0].time == 0);
            prop_assert!(length(&slots) <= 2 * pellet.entries.last().unwrap().time);
            let clients = u64::from(pellet.clients);
            let mut asked: Vec<_> = slots.iter().map(|s| (s.client / clients, s.entry)).collect();
            asked.sort();
            let all = (0..copies.into()).flat_map(|c| (0..queries.len() as u32).map(move |e| (c, e)));
            prop_assert_eq!(asked, all.collect::<Vec<_>>());
        }
    }
}
