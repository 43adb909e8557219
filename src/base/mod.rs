//! Errors, and the small types that several layers share. This imports nothing of the crate's.

pub(crate) mod cpu;
pub(crate) mod error;
pub(crate) mod hint;
pub(crate) mod immediates;
pub(crate) mod layout;
pub(crate) mod message;
pub(crate) mod names;
pub(crate) mod platform;
pub(crate) mod remedy;
