//! One module a command. Each has a `Job`, which is its input, and a `run`.

pub mod bench;
pub mod keys;
pub mod many;
pub mod outline;
pub mod primary;
pub mod sign;
pub mod sign_records;
pub mod spare_keys;
pub mod verify;
