//! A function's language-specific data area, in the form that GCC's personalities and Rust's read.

use gimli::constants::{DW_EH_PE_omit, DW_EH_PE_uleb128};
use gimli::leb128::write::Leb128;

use super::unwind::INDIRECT;
use super::{Draft, Section, Target};
use crate::compile::backend::baseline::code::RelocationKind;
use crate::compile::backend::baseline::ops::{Function, Site};

impl Draft {
    /// Gives the table's offset in its section.
    pub(super) fn add_exception_table(
        &mut self,
        size: u32,
        sites: &[(u32, u32, Site)],
        function: &Function,
    ) -> u32 {
        // A throw from a call that no row covers would terminate, so the gaps get rows with no pad.
        let (mut rows, mut covered) = (Vec::new(), 0);
        let mut add_row = |start: u32, end: u32, Site { pad, action }| {
            for number in [start, end - start, pad, action].into_iter().filter(|_| start < end) {
                rows.extend(Leb128::unsigned(number.into()).bytes());
            }
        };
        for &(start, end, site) in sites {
            add_row(covered, start, Site { pad: 0, action: 0 });
            add_row(start, end, site);
            covered = end;
        }
        add_row(covered, size, Site { pad: 0, action: 0 });
        let length = Leb128::unsigned(rows.len() as u64);
        let body = [&[DW_EH_PE_uleb128.0], length.bytes(), &rows, &function.actions].concat();

        let table = self.section(Section::Exceptions, 4);
        let offset = table.size;
        table.extend(&[DW_EH_PE_omit.0, INDIRECT.0]);
        table.extend(Leb128::unsigned((body.len() + 4 * function.caught_types.len()) as u64).bytes());
        table.extend(&body);
        for ty in function.caught_types.iter().rev() {
            match *ty {
                Some(pointer) => table.refer(RelocationKind::Relative, Target::Symbol(pointer), 0),
                None => table.extend(&[0; 4]),
            }
        }
        // The empty list of allowed types.
        table.extend(&[0]);
        offset
    }
}
