//! A module's ifuncs, constructors and destructors, in the order in which a loader takes them.

use std::mem::transmute;
use std::slice;

use crate::base::layout::LinkedSection;
use crate::runtime::arguments::Arguments;
use crate::sys;

#[derive(Default)]
pub(crate) struct Startup {
    /// Pairs of a slot and the resolver that fills it.
    ifuncs: Vec<(usize, usize)>,
    constructors: Vec<usize>,
    /// The destructors, which run last first.
    pub destructors: Vec<usize>,
}

#[derive(Debug, PartialEq)]
struct InitSection<'a> {
    destructors: bool,
    /// By priority, and in COFF by name.
    order: (i64, &'a str),
    backwards: bool,
}

fn classify(name: &str) -> Option<InitSection<'_>> {
    const UNSPECIFIED: i64 = 65536;
    let table = |destructors, order, backwards| Some(InitSection { destructors, order, backwards });
    // Sections of one name and different permissions are told apart by primes.
    let name = name.trim_end_matches('\'');
    if let Some(group) = name.strip_prefix(".CRT$X") {
        return match group.as_bytes().first()? {
            b'I' => table(false, (0, group), false),
            b'C' => table(false, (1, group), false),
            // Destructors run last first, so this puts the pre-terminators before the terminators.
            b'T' => table(true, (0, group), false),
            b'P' => table(true, (1, group), false),
            _ => None,
        };
    }
    let numbered =
        name.rsplit_once('.').and_then(|(stem, number)| Some((stem, i64::from(number.parse::<u32>().ok()?))));
    let (stem, priority) = numbered.map_or((name, None), |(stem, number)| (stem, Some(number)));
    match stem.rsplit(',').next()? {
        ".preinit_array" => table(false, (i64::MIN, ""), false),
        ".init_array" | "__mod_init_func" => table(false, (priority.unwrap_or(UNSPECIFIED), ""), false),
        ".fini_array" | "__mod_term_func" => table(true, (priority.unwrap_or(UNSPECIFIED), ""), false),
        ".ctors" | ".dtors" => {
            table(stem == ".dtors", (priority.map_or(UNSPECIFIED, |number| 65535 - number), ""), true)
        }
        _ => None,
    }
}

/// Whether a section of this name lists constructors or destructors.
pub(super) fn is_function_table(section: &[u8]) -> bool {
    str::from_utf8(section).is_ok_and(|name| classify(name).is_some())
}

impl Startup {
    /// # Safety
    /// `sections` are mapped.
    pub(super) unsafe fn read(sections: &[LinkedSection], ifuncs: Vec<(usize, usize)>) -> Self {
        let mut tables: Vec<_> = sections
            .iter()
            .filter_map(|section| Some((classify(str::from_utf8(&section.name).ok()?)?, &section.range)))
            .collect();
        tables.sort_by_key(|(table, range)| (table.order, range.start));
        let mut startup = Self { ifuncs, ..Self::default() };
        for (table, range) in tables {
            // SAFETY: the caller's promise.
            let bytes = unsafe { slice::from_raw_parts(range.start as *const u8, range.len()) };
            // 0 and -1 are padding and end markers.
            let entries = bytes
                .as_chunks()
                .0
                .iter()
                .map(|entry| usize::from_ne_bytes(*entry))
                .filter(|&entry| entry != 0 && entry != usize::MAX);
            let list = if table.destructors { &mut startup.destructors } else { &mut startup.constructors };
            if table.backwards { list.extend(entries.rev()) } else { list.extend(entries) }
        }
        startup
    }

    /// Whether the module's functions would misbehave before `run`.
    pub fn is_required(&self) -> bool {
        !self.ifuncs.is_empty() || !self.constructors.is_empty()
    }

    /// An exception that leaves a constructor ends the process, as it does under the loader.
    ///
    /// # Safety
    /// The module is loaded, and its resolvers and constructors are safe to run now.
    pub unsafe extern "C" fn run(&self, arguments: &Arguments) {
        type Resolver = unsafe extern "C-unwind" fn(u64, *const u64) -> usize;
        type Constructor = unsafe extern "C-unwind" fn(i32, *const *const i8, *const *const i8);
        sys::sync::assert_nothing_held();
        let (capabilities, more) = sys::ifunc_arguments();
        // SAFETY: the caller's promise. The slots are in the module's data. A function may ignore
        // the arguments that the loader passes.
        unsafe {
            for &(slot, resolver) in &self.ifuncs {
                (slot as *mut usize)
                    .write(transmute::<usize, Resolver>(resolver)(capabilities, more.as_ptr()));
            }
            for &constructor in &self.constructors {
                transmute::<usize, Constructor>(constructor)(
                    arguments.count(),
                    arguments.vector().cast(),
                    sys::environment().cast(),
                );
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_run_in_the_order_of_a_static_linker() {
        let elf = [".preinit_array", ".init_array.99", ".ctors.65434", ".init_array.00200", ".init_array"];
        let coff = [".CRT$XIU", ".CRT$XCA00101", ".CRT$XCT00500", ".CRT$XCU"];
        for names in [&elf[..], &coff] {
            assert!(
                names.is_sorted_by(|a, b| classify(a).unwrap().order < classify(b).unwrap().order),
                "{names:?}"
            );
        }
        assert!(
            classify(".fini_array.7").unwrap().destructors
                && !classify("__DATA,__mod_init_func").unwrap().destructors
        );
        assert_eq!([".text", ".init_array_of_mine", ".CRT$XLB"].map(classify), [None, None, None]);
    }
}
