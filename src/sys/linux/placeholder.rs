//! An `.eh_frame` that describes no real code, for where an unwinder must be shown some FDE.

use std::mem::offset_of;
use std::ops::Range;

/// An FDE with absolute addresses and no instructions.
#[repr(C)]
struct EncodedFde {
    length: u32,
    back_to_cie: u32,
    start: usize,
    size: usize,
    /// The length of the augmentation data, 0, and then `DW_CFA_nop`s.
    padding: u64,
}

/// A CIE, two FDEs and an end marker.
#[repr(C)]
pub(super) struct Placeholder {
    cie: [u8; 24],
    fdes: [EncodedFde; 2],
    end_marker: u64,
}

impl Placeholder {
    /// The offset of the first FDE.
    pub const FIRST_FDE: usize = offset_of!(Self, fdes);

    pub fn new(code: [Range<usize>; 2]) -> Self {
        // Version 1, augmentation "zR", alignments of 1 and -8, and register 16 for the return address.
        let cie = *b"\x14\0\0\0\0\0\0\0\x01zR\0\x01\x78\x10\x01\0\0\0\0\0\0\0\0";
        let fdes = std::array::from_fn(|index| EncodedFde {
            length: size_of::<EncodedFde>() as u32 - 4,
            back_to_cie: (Self::FIRST_FDE + index * size_of::<EncodedFde>() + 4) as u32,
            start: code[index].start,
            size: code[index].len(),
            padding: 0,
        });
        Self { cie, fdes, end_marker: 0 }
    }
}
