//! A linked module's unwind information, as checked DWARF tables.

use std::ops::Range;
use std::slice;

use super::compact_unwind;
use super::eh_frame::{self, Fde};
use crate::base::layout::LinkedSection;
use crate::sys::HOST;

pub(in crate::sys) struct Frames {
    /// The FDEs of all the tables, ordered by their code.
    pub entries: Vec<Fde>,
    /// The addresses of the tables that have entries.
    pub tables: Vec<usize>,
    /// The DWARF table that Mach-O's compact records were translated to. It must outlive the FDEs'
    /// registration.
    pub translated: Box<[u8]>,
}

impl Frames {
    /// # Safety
    /// `sections` and `code` are mapped.
    pub unsafe fn read(sections: &[LinkedSection], code: &Range<usize>) -> Result<Self, String> {
        let bytes = |range: &Range<usize>| match range.len() {
            0 => &[][..],
            // SAFETY: the caller's promise.
            size => unsafe { slice::from_raw_parts(range.start as *const u8, size) },
        };
        let find = |names: &[&[u8]]| {
            sections
                .iter()
                .find(|section| names.contains(&&*section.name))
                .map(|section| bytes(&section.range))
        };
        let mut frames = Self { entries: Vec::new(), tables: Vec::new(), translated: Box::default() };
        if let Some(table) = find(&[b".eh_frame", b"__TEXT,__eh_frame"]) {
            frames.add(table, code)?;
        }
        if let Some(records) = find(&[compact_unwind::SECTION]) {
            let described = |start| frames.entries.binary_search_by_key(&start, |entry| entry.code).is_ok();
            let table =
                compact_unwind::translate(HOST.arch, records, bytes(code), described)?.into_boxed_slice();
            if frames.add(&table, code)? {
                frames.entries.sort_unstable_by_key(|entry| entry.code);
                frames.translated = table;
            }
        }
        Ok(frames)
    }

    /// Returns whether the table has entries.
    fn add(&mut self, table: &[u8], code: &Range<usize>) -> Result<bool, String> {
        let entries = eh_frame::entries(table, code)?;
        if !entries.is_empty() {
            if !table.ends_with(&[0; 4]) {
                return Err("its unwind table has no end marker".into());
            }
            self.tables.push(table.as_ptr() as usize);
            self.entries.extend(&entries);
        }
        Ok(!entries.is_empty())
    }
}
