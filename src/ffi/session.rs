//! The LLJIT, the graphs that it links, and the managers of its slabs.

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;

use super::bytes::{Bytes, Sink, checked, text};
use crate::memory::{Lane, Need};

type Raw = NonNull<c_void>;

/// Mirrored in `shim/session.h`.
#[repr(C)]
struct RawClient<'a, C> {
    context: &'a mut C,
    constants_join_code: extern "C" fn(&mut C, &Need) -> bool,
    code_padding: extern "C" fn(&mut C, &Need, usize) -> usize,
    next_slab: extern "C" fn(&mut C, &Need) -> Option<Raw>,
    write: extern "C" fn(&mut C, Lane, usize, usize, Bytes<'_>) -> bool,
    on_symbol: extern "C" fn(&mut C, Bytes<'_>, usize, u32, bool, bool),
    on_section: extern "C" fn(&mut C, Bytes<'_>, usize, usize),
    on_ifunc: extern "C" fn(&mut C, usize, usize),
}

const _: () = assert!(size_of::<Need>() == 32 && size_of::<RawClient<u8>>() == 64);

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
    fn orcjit_shim_graph_mark_blocks(graph: Raw, prefix: Bytes<'_>);
    fn orcjit_shim_graph_bind(graph: Raw, addresses: *const usize);
    fn orcjit_shim_link(
        session: Raw,
        graph: Raw,
        client: *const c_void,
        failed: &mut bool,
        failure: Sink<'_>,
    ) -> Raw;
    fn orcjit_shim_unlink(session: Raw, tracker: Raw, slab: Option<Raw>);
    safe fn orcjit_shim_slab_new(base: usize, capacity: usize, granule: usize, stride: usize) -> Raw;
    fn orcjit_shim_slab_free(slab: Raw);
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
        // SAFETY: we own it, and every graph and link holds us, so they are gone.
        unsafe { orcjit_shim_session_free(self.0) }
    }
}

/// A `MapperJITLinkMemoryManager` that hands out ranges of one slab. It touches no page.
pub(crate) struct RangeManager(Raw);

// SAFETY: the manager has a lock of its own.
unsafe impl Send for RangeManager {}
// SAFETY: as for `Send`.
unsafe impl Sync for RangeManager {}

impl RangeManager {
    /// Ranges are multiples of `granule`. Each lane's part of one is moved up by `stride` times
    /// the lane's number.
    pub fn new(base: usize, capacity: usize, granule: usize, stride: usize) -> Self {
        Self(orcjit_shim_slab_new(base, capacity, granule, stride))
    }
}

impl Drop for RangeManager {
    fn drop(&mut self) {
        // SAFETY: we own it, and every link in it holds us, so they are gone.
        unsafe { orcjit_shim_slab_free(self.0) }
    }
}

/// Decides where a graph goes, and hears where its parts landed.
pub(crate) trait Client {
    fn constants_join_code(&self, need: &Need) -> bool;
    /// How many bytes of address space to leave after the code, which `write` counts in its size.
    fn code_padding(&mut self, need: &Need, fdes: usize) -> usize;
    /// Asked again for as long as the slabs that it offers are full.
    fn next_slab(&mut self, need: &Need) -> Option<Arc<RangeManager>>;
    /// Makes `size` bytes of the last slab usable: `content`, then zeroes.
    fn write(&mut self, lane: Lane, address: usize, size: usize, content: &[u8]) -> bool;
    fn on_symbol(&mut self, name: &[u8], address: usize, object: usize, hidden: bool, is_code: bool);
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
    session: &'s Arc<Session>,
    /// The length of the last list of imports, unless an object came after it.
    imports: Option<usize>,
}

impl<'s> Graph<'s> {
    pub fn new(session: &'s Arc<Session>, name: &str, object: &[u8]) -> Result<Self, String> {
        Self { raw: orcjit_shim_graph_new(), session, imports: None }.with(name, object)
    }

    pub fn with(mut self, name: &str, object: &[u8]) -> Result<Self, String> {
        self.imports = None;
        // SAFETY: the graph and the session are live, and the shim copies the bytes.
        checked(|failure| unsafe {
            orcjit_shim_graph_add(self.raw, self.session.0, Bytes::of(name), Bytes::of(object), failure)
        })?;
        Ok(self)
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

    /// Makes the link report a symbol named `{prefix}{object}:{offset}` for each block of content.
    pub fn mark_blocks(&mut self, prefix: &str) {
        // SAFETY: the graph is live, and holds an object.
        unsafe { orcjit_shim_graph_mark_blocks(self.raw, Bytes::of(prefix)) }
    }

    /// Links, with one address for each of the last `imports`. Even a failed link may hold a
    /// range, until the `Link` is dropped.
    pub fn link<C: Client>(self, addresses: &[usize], client: &mut C) -> (Link, Result<(), String>) {
        struct State<'a, C>(&'a mut C, Option<Arc<RangeManager>>);
        extern "C" fn constants_join_code<C: Client>(state: &mut State<C>, need: &Need) -> bool {
            state.0.constants_join_code(need)
        }
        extern "C" fn code_padding<C: Client>(state: &mut State<C>, need: &Need, fdes: usize) -> usize {
            state.0.code_padding(need, fdes)
        }
        extern "C" fn next_slab<C: Client>(state: &mut State<C>, need: &Need) -> Option<Raw> {
            state.1 = state.0.next_slab(need);
            state.1.as_ref().map(|slab| slab.0)
        }
        extern "C" fn write<C: Client>(
            state: &mut State<C>,
            lane: Lane,
            address: usize,
            size: usize,
            content: Bytes<'_>,
        ) -> bool {
            state.0.write(lane, address, size, content.get())
        }
        extern "C" fn on_symbol<C: Client>(
            state: &mut State<C>,
            name: Bytes<'_>,
            address: usize,
            object: u32,
            hidden: bool,
            is_code: bool,
        ) {
            state.0.on_symbol(name.get(), address, object as usize, hidden, is_code);
        }
        extern "C" fn on_section<C: Client>(
            state: &mut State<C>,
            name: Bytes<'_>,
            address: usize,
            size: usize,
        ) {
            state.0.on_section(name.get(), address, size);
        }
        extern "C" fn on_ifunc<C: Client>(state: &mut State<C>, slot: usize, resolver: usize) {
            state.0.on_ifunc(slot, resolver);
        }

        assert_eq!(Some(addresses.len()), self.imports, "one address for each import");
        let mut state = State(client, None);
        let callbacks = RawClient {
            context: &mut state,
            constants_join_code,
            code_padding,
            next_slab,
            write,
            on_symbol,
            on_section,
            on_ifunc,
        };
        let (mut failed, mut reason) = (false, Vec::new());
        // SAFETY: there is an address for each import. The shim calls back on this thread, one
        // call at a time and before it returns; `state` keeps the slab that it is using.
        let tracker = unsafe {
            orcjit_shim_graph_bind(self.raw, addresses.as_ptr());
            orcjit_shim_link(
                self.session.0,
                self.raw,
                (&raw const callbacks).cast(),
                &mut failed,
                Sink::append(&mut reason),
            )
        };
        let link = Link { tracker, slab: state.1, session: Arc::clone(self.session) };
        (link, if failed { Err(text(&reason)) } else { Ok(()) })
    }
}

impl Drop for Graph<'_> {
    fn drop(&mut self) {
        // SAFETY: we own the graph, and the session is live.
        unsafe { orcjit_shim_graph_free(self.raw, self.session.0) }
    }
}

/// A graph's entry in ORC and its range in a slab. Dropping this lets the range be used again.
pub(crate) struct Link {
    tracker: Raw,
    slab: Option<Arc<RangeManager>>,
    session: Arc<Session>,
}

// SAFETY: the tracker is only used in `drop`, which ORC allows on any thread.
unsafe impl Send for Link {}
// SAFETY: a shared reference gives access to nothing.
unsafe impl Sync for Link {}

impl Drop for Link {
    fn drop(&mut self) {
        // SAFETY: the tracker is this session's, and `slab` is the last that its link was offered.
        unsafe { orcjit_shim_unlink(self.session.0, self.tracker, self.slab.as_ref().map(|slab| slab.0)) }
    }
}
