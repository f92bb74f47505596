//! A map of bounded size that forgets what has gone unused longest.

use std::hash::Hash;
use std::mem;

use foldhash::{HashMap, HashMapExt};

/// Keeps at least the last `capacity` keys used, and at most twice as many.
pub struct Recent<K, V> {
    young: HashMap<K, V>,
    old: HashMap<K, V>,
    capacity: usize,
}

impl<K: Hash + Eq, V: Copy> Recent<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self {
            young: HashMap::new(),
            old: HashMap::new(),
            capacity,
        }
    }

    pub fn insert(&mut self, key: K, value: V) {
        self.young.insert(key, value);
        if self.young.len() >= self.capacity {
            mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
        }
    }

    pub fn get(&self, key: &K) -> Option<V> {
        self.young.get(key).or_else(|| self.old.get(key)).copied()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::fixtures::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_latest_keys_keep_their_latest_values_in_bounded_room(keys in prop::collection::vec(0..40u8, 0..200)) {
            let mut map = Recent::new(8);
            for (step, &key) in keys.iter().enumerate() {
                map.insert(key, step);
                prop_assert!(map.young.len() + map.old.len() <= 16);
                for key in keys[..=step].iter().rev().take(8) {
                    prop_assert_eq!(map.get(key), keys[..=step].iter().rposition(|other| other == key));
                }
            }
        }
    }
}
