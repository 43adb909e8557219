//! Checks an object's `.eh_frame` for what crashes JITLink as it turns the records into edges.
//!
//! The linked table is checked again, for the unwinder's sake, in `sys::unix::eh_frame`.

use gimli::{BaseAddresses, CieOrFde, EhFrame, LittleEndian, Pointer, UnwindSection};

use super::damage::{ADDRESS_LIMIT, Checked, Damage, require};

impl From<gimli::Error> for Damage {
    fn from(error: gimli::Error) -> Self {
        Self(format!("its unwind table is malformed: {error}"))
    }
}

/// `address` is the table's address within the object.
pub(super) fn check(table: &[u8], address: u64) -> Checked {
    let (section, bases) =
        (EhFrame::new(table, LittleEndian), BaseAddresses::default().set_eh_frame(address));
    let (mut records, mut end) = (section.entries(&bases), 0);
    while let Some(record) = records.next()? {
        // A record starts with its length, which an escape widens to 64 bits.
        let body = end + if table[end..].starts_with(&[0xff; 4]) { 12 } else { 4 };
        let (length, pointers) = match record {
            CieOrFde::Cie(cie) => {
                // The augmentation string follows the CIE's ID and version. JITLink copies its
                // letters into an array that has room for one each of L, P and R.
                let letters = table[body + 5..].iter().take_while(|&&letter| letter != 0);
                require(letters.filter(|letter| b"LPR".contains(letter)).count() <= 3, || {
                    "its unwind table has a malformed augmentation string".into()
                })?;
                (cie.entry_len(), [cie.personality(), None])
            }
            CieOrFde::Fde(partial) => {
                let fde = partial.parse(EhFrame::cie_from_offset)?;
                (fde.entry_len(), [Some(Pointer::Direct(fde.initial_address())), fde.lsda()])
            }
        };
        // JITLink looks these addresses up in a `DenseMap`, which reserves the highest keys.
        require(pointers.into_iter().flatten().all(|pointer| pointer.pointer() < ADDRESS_LIMIT), || {
            "its unwind table points outside the object".into()
        })?;
        end = body + length;
    }
    require(table[end..].iter().all(|&byte| byte == 0), || {
        "its unwind table goes on after its end marker".into()
    })
}
