//! The same three functions as in `linux.rs`.
