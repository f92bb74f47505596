//! What the event loop needs of either role.

use std::io;
use std::time::Instant;

use pqdns_transports::counters::Counters;

use crate::network::{Event, Network};

/// Joins one of the two state machines to the network.
pub trait Role {
    const NAME: &str;

    /// Takes one event and carries out what follows from it.
    fn handle(&mut self, network: &mut Network, event: Event);
    fn deadline(&self) -> Option<Instant>;
    /// Fires the timers that were due by `due`.
    fn timeout(&mut self, network: &mut Network, due: Instant);
    fn reset(&mut self, network: &mut Network);
    /// Forgets what goes with a resolver's cache.
    fn forget_zones(&mut self) {}
    /// Writes out what it has recorded.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
    fn counters(&mut self) -> &mut Counters;
    fn state_bytes(&self) -> usize;
}
