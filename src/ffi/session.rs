//! The LLJIT, and the graphs that it links.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::NonNull;

use super::bytes::{Bytes, Sink, checked, text};
use crate::base::layout::Footprint;
use crate::base::layout::Lane;
use crate::sys::sync::ForkGuard;

type Raw = NonNull<c_void>;

/// Mirrored in `shim/link/session.h`.
#[repr(C)]
struct RawClient<'a, C> {
    context: &'a mut C,
    constants_join_code: extern "C" fn(&mut C, &Footprint) -> bool,
    code_padding: extern "C" fn(&mut C, &Footprint, usize) -> usize,
    allocate: extern "C" fn(&mut C, &Footprint, &mut Placement) -> bool,
    write: extern "C" fn(&mut C, Lane, usize, usize, Bytes<'_>) -> bool,
    on_symbol: extern "C" fn(&mut C, Bytes<'_>, usize, usize, u32, bool, bool),
    on_function: extern "C" fn(&mut C, Bytes<'_>, usize, usize),
    on_section: extern "C" fn(&mut C, Bytes<'_>, usize, usize),
    on_ifunc: extern "C" fn(&mut C, usize, usize),
}

const _: () =
    assert!(size_of::<Footprint>() == 32 && size_of::<Placement>() == 40 && size_of::<RawClient<u8>>() == 72);

unsafe extern "C" {
    safe fn orcjit_shim_session_new(triple: Bytes<'_>, layout: Bytes<'_>, failure: Sink<'_>) -> Option<Raw>;
    fn orcjit_shim_session_free(session: Raw);
    safe fn orcjit_shim_graph_new() -> Raw;
    fn orcjit_shim_graph_free(graph: Raw, session: Raw);
    fn orcjit_shim_graph_add(
        graph: Raw,
        session: Raw,
        name: Bytes<'_>,
        object: Bytes<'_>,
        failure: Sink<'_>,
    ) -> bool;
    fn orcjit_shim_graph_imports(graph: Raw, out: Sink<'_>);
    fn orcjit_shim_graph_weak_definitions(graph: Raw, out: Sink<'_>);
    fn orcjit_shim_graph_undefine(graph: Raw, names: *const Bytes<'_>, count: usize);
    fn orcjit_shim_graph_mark_blocks(graph: Raw, prefix: Bytes<'_>);
    fn orcjit_shim_graph_bind(graph: Raw, addresses: *const usize, failure: Sink<'_>) -> bool;
    fn orcjit_shim_link(session: Raw, graph: Raw, client: *const c_void, failure: Sink<'_>) -> bool;
}

pub(crate) struct Session(Raw);

// SAFETY: ORC's session and linking layer lock what they share.
unsafe impl Send for Session {}
// SAFETY: as for `Send`.
unsafe impl Sync for Session {}

impl Session {
    pub fn new(triple: &str, layout: &str) -> Result<Self, String> {
        let mut reason = Vec::new();
        let raw = orcjit_shim_session_new(Bytes::of(triple), Bytes::of(layout), Sink::append(&mut reason));
        raw.map(Self).ok_or_else(|| text(&reason))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // SAFETY: we own the session. Every graph borrows it, so none is left.
        unsafe { orcjit_shim_session_free(self.0) }
    }
}

/// The range of a slab in which a graph is laid out. Mirrored in `shim/link/session.h`.
#[repr(C)]
#[derive(Default)]
pub(crate) struct Placement {
    /// The range, as it is in the slab's first lane.
    pub start: usize,
    pub size: usize,
    /// The unit to which each segment's size is rounded up.
    pub granule: usize,
    /// Each segment is moved up by this times the number of its lane.
    pub stride: usize,
    pub slab_base: usize,
}

/// The caller's side of a link: it decides where the graph goes, and is told where each part was placed.
pub(crate) trait LinkClient {
    fn constants_join_code(&self, footprint: &Footprint) -> bool;
    /// How many bytes of address space to leave after the code, which `write` counts in its size.
    fn code_padding(&mut self, footprint: &Footprint, fdes: usize) -> usize;
    /// Finds a range for the graph. Returning `None` ends the link.
    fn allocate(&mut self, footprint: &Footprint) -> Option<Placement>;
    /// Makes `size` bytes of the placement usable: `content`, then zeroes.
    fn write(&mut self, lane: Lane, address: usize, size: usize, content: &[u8]) -> bool;
    fn on_symbol(&mut self, name: &[u8], range: Range<usize>, object: usize, hidden: bool, is_code: bool);
    /// For each name of each function, global ones first.
    fn on_function(&mut self, name: &[u8], range: Range<usize>);
    fn on_section(&mut self, name: &[u8], address: usize, size: usize);
    fn on_ifunc(&mut self, slot: usize, resolver: usize);
}

pub(crate) struct Import {
    pub name: Box<[u8]>,
    pub weak: bool,
}

/// Objects that will be linked as one.
pub(crate) struct Graph<'s> {
    raw: Raw,
    session: &'s Session,
    /// The length of the last list of imports, unless an object came after it.
    imports: Option<usize>,
}

impl<'s> Graph<'s> {
    pub fn new(session: &'s Session, name: &str, object: &[u8]) -> Result<Self, String> {
        let mut graph = Self { raw: orcjit_shim_graph_new(), session, imports: None };
        graph.add(name, object).map(|()| graph)
    }

    /// Adds an object. After an error, the graph is only fit to be dropped.
    pub fn add(&mut self, name: &str, object: &[u8]) -> Result<(), String> {
        self.imports = None;
        // SAFETY: the graph and the session are live, and the shim copies the bytes.
        checked(|failure| unsafe {
            orcjit_shim_graph_add(self.raw, self.session.0, Bytes::of(name), Bytes::of(object), failure)
        })
    }

    /// What the objects use and do not define, as the object format spells it.
    pub fn imports(&mut self) -> Vec<Import> {
        let mut imports = Vec::new();
        let mut push = |entry: &[u8]| imports.push(Import { name: entry[1..].into(), weak: entry[0] == 1 });
        // SAFETY: the graph is live, and holds an object, or `new` would have failed.
        unsafe { orcjit_shim_graph_imports(self.raw, Sink::each(&mut push)) };
        self.imports = Some(imports.len());
        imports
    }

    /// The weak and common definitions that are not hidden, as the object format spells them.
    pub fn weak_definitions(&self) -> Vec<Box<[u8]>> {
        let mut names = Vec::new();
        // SAFETY: the graph is live.
        unsafe {
            orcjit_shim_graph_weak_definitions(
                self.raw,
                Sink::each(&mut |name: &[u8]| names.push(name.into())),
            )
        };
        names
    }

    /// Makes imports of the uses of these definitions.
    pub fn undefine(&mut self, names: &[Box<[u8]>]) {
        self.imports = None;
        let names: Vec<_> = names.iter().map(Bytes::of).collect();
        // SAFETY: the graph is live, and the names come with their count.
        unsafe { orcjit_shim_graph_undefine(self.raw, names.as_ptr(), names.len()) }
    }

    /// Makes the link report a symbol named `{prefix}{object}:{offset}` for each block of content.
    pub fn mark_blocks(&mut self, prefix: &str) {
        // SAFETY: the graph is live, and holds an object.
        unsafe { orcjit_shim_graph_mark_blocks(self.raw, Bytes::of(prefix)) }
    }

    /// Links, with one address for each of the last `imports`. LLVM keeps nothing of the result.
    pub fn link<C: LinkClient>(self, addresses: &[usize], client: &mut C) -> Result<(), String> {
        extern "C" fn constants_join_code<C: LinkClient>(client: &mut C, footprint: &Footprint) -> bool {
            client.constants_join_code(footprint)
        }
        extern "C" fn code_padding<C: LinkClient>(
            client: &mut C,
            footprint: &Footprint,
            fdes: usize,
        ) -> usize {
            client.code_padding(footprint, fdes)
        }
        extern "C" fn allocate<C: LinkClient>(
            client: &mut C,
            footprint: &Footprint,
            out: &mut Placement,
        ) -> bool {
            client.allocate(footprint).map(|placement| *out = placement).is_some()
        }
        extern "C" fn write<C: LinkClient>(
            client: &mut C,
            lane: Lane,
            address: usize,
            size: usize,
            content: Bytes<'_>,
        ) -> bool {
            client.write(lane, address, size, content.get())
        }
        extern "C" fn on_symbol<C: LinkClient>(
            client: &mut C,
            name: Bytes<'_>,
            address: usize,
            size: usize,
            object: u32,
            hidden: bool,
            is_code: bool,
        ) {
            client.on_symbol(
                name.get(),
                address..address.saturating_add(size),
                object as usize,
                hidden,
                is_code,
            );
        }
        extern "C" fn on_function<C: LinkClient>(
            client: &mut C,
            name: Bytes<'_>,
            address: usize,
            size: usize,
        ) {
            client.on_function(name.get(), address..address + size);
        }
        extern "C" fn on_section<C: LinkClient>(
            client: &mut C,
            name: Bytes<'_>,
            address: usize,
            size: usize,
        ) {
            client.on_section(name.get(), address, size);
        }
        extern "C" fn on_ifunc<C: LinkClient>(client: &mut C, slot: usize, resolver: usize) {
            client.on_ifunc(slot, resolver);
        }

        assert_eq!(Some(addresses.len()), self.imports, "one address for each import");
        let callbacks = RawClient {
            context: client,
            constants_join_code,
            code_padding,
            allocate,
            write,
            on_symbol,
            on_function,
            on_section,
            on_ifunc,
        };
        // SAFETY: there is an address for each import.
        checked(|failure| unsafe { orcjit_shim_graph_bind(self.raw, addresses.as_ptr(), failure) })?;
        // SAFETY: the graph is bound. The shim calls back on this thread, one call at a time and before
        // it returns.
        checked(|failure| unsafe {
            orcjit_shim_link(self.session.0, self.raw, (&raw const callbacks).cast(), failure)
        })
    }
}

impl Drop for Graph<'_> {
    fn drop(&mut self) {
        // Freeing a graph takes the lock of the session's symbol string pool, which a forked child must not
        // inherit.
        let _fork = ForkGuard::enter();
        // SAFETY: we own the graph, and the session is live.
        unsafe { orcjit_shim_graph_free(self.raw, self.session.0) }
    }
}
