//! Checks a module's DWARF unwind table before an unwinder sees it.

use std::ops::Range;

use gimli::{BaseAddresses, CieOrFde, CommonInformationEntry, EhFrame, NativeEndian, UnwindSection};

/// A frame description entry: the start and size of a function's code, and the address of the entry
/// itself.
#[derive(Clone, Copy)]
pub(in crate::sys) struct Fde {
    pub code: usize,
    #[cfg_attr(target_os = "macos", allow(dead_code, reason = "only libgcc is checked to find all of it"))]
    pub size: usize,
    pub address: usize,
}

/// The FDEs of `table`, ordered by their code. An FDE that reaches outside the module's `code` is an
/// error, since it would break the unwinding of other code, the host's too.
pub(in crate::sys) fn entries(table: &[u8], code: &Range<usize>) -> Result<Vec<Fde>, String> {
    let malformed = |error: gimli::Error| format!("its unwind table is malformed: {error}");
    let start = table.as_ptr() as usize;
    let (section, bases) =
        (EhFrame::new(table, NativeEndian), BaseAddresses::default().set_eh_frame(start as u64));
    let (mut found, mut latest_cie) = (Vec::new(), None::<CommonInformationEntry<_>>);
    let mut records = section.entries(&bases);
    while let Some(record) = records.next().map_err(malformed)? {
        if let CieOrFde::Fde(partial) = record {
            // Most FDEs share the CIE of the one before.
            let entry = partial.parse(|section, bases, offset| match &latest_cie {
                Some(cie) if cie.offset() == offset.0 => Ok(cie.clone()),
                _ => Ok(latest_cie.insert(section.cie_from_offset(bases, offset)?).clone()),
            });
            let entry = entry.map_err(malformed)?;
            // An unwinder would follow such a pointer as soon as it sorted the table.
            if entry.cie().fde_address_encoding().is_some_and(|encoding| encoding.is_indirect()) {
                return Err("its unwind table gives the address of a function indirectly".into());
            }
            let (first, size) = (entry.initial_address() as usize, entry.len() as usize);
            if size == 0 {
                continue;
            }
            if first < code.start || first.saturating_add(size) > code.end {
                return Err(format!(
                    "an entry of its unwind table claims {size} bytes, which reach outside its code"
                ));
            }
            found.push(Fde { code: first, size, address: start + entry.offset() });
        }
    }
    found.sort_unstable_by_key(|entry| entry.code);
    Ok(found)
}
