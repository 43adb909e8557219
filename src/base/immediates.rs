//! What the code that `dynasm!` expands to calls if an AArch64 instruction cannot hold its immediate. The
//! encoder checks each range first, so that would be a bug of ours.

pub(crate) use self::{
    out_of_range as immediate_out_of_range_signed_32, out_of_range as immediate_out_of_range_unsigned_32,
};

#[cold]
pub(crate) fn out_of_range(immediate: impl Into<i64>) -> ! {
    panic!("the immediate {} is out of range", immediate.into())
}
