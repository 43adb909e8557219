//! An image: linked objects in memory, with their unwind tables registered.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use super::linker::{Linker, explain};
use super::startup::Startup;
use super::tools::MARK;
use crate::base::error::{Error, Result};
use crate::base::layout::{Footprint, Lane, LinkedSection};
use crate::base::names;
use crate::ffi::debugger::DebuggerRegistration;
use crate::ffi::session::{Graph, LinkClient, Placement};
use crate::place::{self, Allocation};
use crate::runtime::tls;
use crate::sys::sync::LlvmGuard;
use crate::sys::{self, Registration};

/// A symbol that was global in its object.
pub(crate) struct DefinedSymbol {
    pub name: Box<[u8]>,
    pub address: usize,
    /// 0 if its object does not say.
    pub size: usize,
    /// The index of the object that defines it.
    pub object: usize,
    pub hidden: bool,
    pub is_code: bool,
}

/// A function's name and code, whether or not it was global in its object.
#[derive(Clone)]
pub(crate) struct FunctionRange {
    pub name: Box<[u8]>,
    pub range: Range<usize>,
}

/// The result of a link.
pub(crate) struct Linked {
    pub image: Image,
    pub symbols: Vec<DefinedSymbol>,
    pub startup: Startup,
}

/// Code and data in memory. Dropping this unloads them, and runs none of their code.
pub(crate) struct Image {
    // The fields are dropped in this order: nothing may read the pages once they are discarded.
    shown: Box<[DebuggerRegistration]>,
    unwind: Option<Registration>,
    allocation: Allocation,
    /// Sorted by address. Of several names for one function, only the first is here.
    pub functions: Arc<[FunctionRange]>,
    read_only_sections: Box<[LinkedSection]>,
}

impl Image {
    /// The bytes of code and data.
    pub fn size(&self) -> usize {
        Lane::ALL.into_iter().map(|lane| self.allocation.segment(lane).len()).sum()
    }

    /// Where a read-only section is. ELF's name for LLVM's stack maps finds Mach-O's too.
    pub fn section(&self, name: &[u8]) -> Option<Range<usize>> {
        let is_match =
            |own: &[u8]| own == name || name == b".llvm_stackmaps" && own.ends_with(b",__llvm_stackmaps");
        Some(self.read_only_sections.iter().find(|section| is_match(&section.name))?.range.clone())
    }

    /// False if the unwinder cannot find all of the code at these addresses, though it could at others.
    pub(super) fn can_be_unwound(&self) -> bool {
        self.unwind.as_ref().is_none_or(Registration::is_complete)
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        tls::release(self.allocation.segment(Lane::Data));
    }
}

/// Has JITLink write the graph of `objects` into a slab, with one address for each of its imports.
pub(super) fn place(
    linker: &Linker,
    name: &str,
    objects: &[(&str, &[u8])],
    mut graph: Graph<'_>,
    addresses: &[usize],
) -> Result<Linked> {
    let mut client = Client { linker, found: Findings::default() };
    let outcome = {
        let _llvm = LlvmGuard::enter()?;
        if linker.tools.any() {
            graph.mark_blocks(MARK);
        }
        graph.link(addresses, &mut client)
    };
    let Findings { allocation, code_padding, refusal, mut symbols, mut functions, mut sections, ifuncs } =
        client.found;
    if let Some(source) = refusal {
        return Err(Error::Memory { purpose: format!("memory for {}", name.escape_debug()), source });
    }
    outcome.map_err(|reason| Error::link(name, explain(reason)))?;
    let allocation = allocation.ok_or_else(|| Error::link(name, "JITLink asked for no memory"))?;
    functions.sort_by_key(|function| function.range.start);
    functions.dedup_by_key(|function| function.range.start);
    let (shown, read_only_sections) = Default::default();
    let mut image =
        Image { shown, unwind: None, allocation, functions: functions.into(), read_only_sections };
    // SAFETY: the link wrote the sections, and `Image` drops `unwind` before the allocation.
    image.unwind = unsafe { image.allocation.register_unwind_tables(&sections, code_padding) }
        .map_err(|reason| Error::link(name, reason))?;
    if linker.tools.any() {
        image.shown = linker.tools.announce(objects, &mut symbols, &sections).into();
    }
    // SAFETY: the link wrote the sections, and `image` keeps them mapped.
    let startup = unsafe { Startup::read(&sections, ifuncs) };
    // A name that starts with `$` is that of a section which the link added.
    let data = image.allocation.segment(Lane::Data);
    sections.retain(|section| !data.contains(&section.range.start) && !section.name.starts_with(b"$"));
    image.read_only_sections = sections.into();
    Ok(Linked { image, symbols, startup })
}

/// Our side of one link: it gives JITLink memory, and hears where things landed.
struct Client<'a> {
    linker: &'a Linker,
    found: Findings,
}

#[derive(Default)]
struct Findings {
    allocation: Option<Allocation>,
    code_padding: usize,
    /// Why the OS gave no memory.
    refusal: Option<io::Error>,
    symbols: Vec<DefinedSymbol>,
    functions: Vec<FunctionRange>,
    sections: Vec<LinkedSection>,
    ifuncs: Vec<(usize, usize)>,
}

impl LinkClient for Client<'_> {
    fn constants_join_code(&self, footprint: &Footprint) -> bool {
        place::constants_join_code(footprint, sys::page_size())
    }

    fn code_padding(&mut self, footprint: &Footprint, fdes: usize) -> usize {
        let (code, span) = (footprint.sizes[Lane::Code as usize], sys::code_span(fdes));
        self.found.code_padding =
            if span > code.next_multiple_of(sys::page_size()) { span - code } else { 0 };
        self.found.code_padding
    }

    fn allocate(&mut self, footprint: &Footprint) -> Option<Placement> {
        let allocation =
            self.linker.slabs.allocate(footprint).map_err(|error| self.found.refusal = Some(error));
        let allocation = self.found.allocation.insert(allocation.ok()?);
        Some(Placement {
            start: allocation.range().start,
            size: allocation.range().len(),
            granule: allocation.granule(),
            stride: allocation.stride(),
            slab_base: allocation.slab_base(),
        })
    }

    fn write(&mut self, lane: Lane, address: usize, size: usize, content: &[u8]) -> bool {
        let Some(allocation) = &mut self.found.allocation else { return false };
        // The padding is only address space, and is neither written nor counted.
        let size = if lane == Lane::Code { size - self.found.code_padding } else { size };
        if size > 0 {
            // SAFETY: JITLink laid the segments out at multiples of the granule, within the placement
            // that `allocate` gave it, and `content` is the start of this one.
            self.found.refusal = unsafe { allocation.write(lane, address..address + size, content) }.err();
        }
        self.found.refusal.is_none()
    }

    fn on_symbol(&mut self, name: &[u8], range: Range<usize>, object: usize, hidden: bool, is_code: bool) {
        let name = self.linker.platform.source_name(name).into();
        self.found.symbols.push(DefinedSymbol {
            name,
            address: range.start,
            size: range.len(),
            object,
            hidden,
            is_code,
        });
    }

    fn on_function(&mut self, name: &[u8], range: Range<usize>) {
        self.found.functions.push(FunctionRange {
            name: names::as_written(self.linker.platform.source_name(name)).into(),
            range,
        });
    }

    fn on_section(&mut self, name: &[u8], address: usize, size: usize) {
        self.found.sections.push(LinkedSection { name: name.into(), range: address..address + size });
    }

    fn on_ifunc(&mut self, slot: usize, resolver: usize) {
        self.found.ifuncs.push((slot, resolver));
    }
}
