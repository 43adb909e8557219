//! The IR of a tiered input, which is only read again once one of its functions is to be optimised.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use crate::base::error::{Error, Result};
use crate::compile::{
    Assumption, Dispatcher, InlineLibrary, Inlining, IrBytes, Job, JobInput, Options, Outline, Outlined,
    Timings, symbol_of,
};
use crate::read;
use crate::sys::sync::{self, Lock};

/// LLVM's parser cannot pause, so an `exit` would wait for all of it. The background thread lets about a
/// third of that time pass first, in which a short program ends.
const DELAY_FOR_A_BYTE_OF_TEXT: Duration = Duration::from_nanos(10);

/// What the quick code was compiled from.
pub(in crate::modules) struct KeptSource {
    pub ir: IrBytes<'static>,
    pub libraries: Vec<Arc<InlineLibrary>>,
    pub refuted: Vec<Assumption>,
}

pub(super) struct IndexedOutline {
    outline: Outline,
    /// By symbol.
    node_index: HashMap<Box<[u8]>, usize>,
    pub has_assembly: bool,
}

impl IndexedOutline {
    pub fn node_of(&self, symbol: &[u8]) -> Option<usize> {
        self.node_index.get(symbol).copied()
    }
}

impl Deref for IndexedOutline {
    type Target = Outline;
    fn deref(&self) -> &Outline {
        &self.outline
    }
}

#[derive(Clone)]
enum Form {
    Source(Arc<KeptSource>),
    Outline(Arc<IndexedOutline>),
}

pub(super) struct KeptIr(Lock<Form>);

impl KeptIr {
    pub fn new(source: KeptSource) -> Self {
        Self(Lock::new(Form::Source(Arc::new(source))))
    }

    /// Also gives the time that this call took to make the outline. Threads that race each make the same one.
    pub fn outline(
        &self,
        compiler: &Dispatcher,
        name: &str,
        options: &Options,
    ) -> Result<(Arc<IndexedOutline>, Timings)> {
        let form = self.0.lock().clone();
        let source = match form {
            Form::Outline(outline) => return Ok((outline, Timings::default())),
            Form::Source(source) => source,
        };
        let bytes = source.ir.source().bytes();
        if sync::is_in_background() && !read::is_bitcode(bytes) {
            thread::sleep(DELAY_FOR_A_BYTE_OF_TEXT * bytes.len() as u32);
        }
        let inlining = Inlining { libraries: &source.libraries, refuted: &source.refuted };
        let job = Job { name, input: JobInput::Whole(source.ir.source(), inlining), options };
        let Outlined { outline, interface, timings } =
            compiler.outline(job)?.ok_or_else(|| Error::format(name, "cannot be compiled in parts"))?;
        let node_index =
            outline.nodes.iter().map(|node| symbol_of(compiler.target.platform, node)).zip(0..).collect();
        let outline =
            Arc::new(IndexedOutline { outline, node_index, has_assembly: !interface.lists_all_imports });
        let _source = std::mem::replace(&mut *self.0.lock(), Form::Outline(Arc::clone(&outline)));
        Ok((outline, timings))
    }
}
