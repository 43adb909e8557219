//! The first step of a job on a whole module: read it, and give it the bodies that it may inline.

use super::inline::Inlining;
use super::job::{Interface, Job, JobInput, Options, Output};
use super::locals::LocalNames;
use crate::base::error::Result;
use crate::ffi::context::{Context, Module};
use crate::prepare::calls;
use crate::read::{self, Requests, Source};
use crate::target::Target;

/// The context to compile in. That is the one which holds the IR already, if this job may use the IR up.
/// It may if it makes the object, which a dump asks for last, unless a runtime library or vector maths can
/// make the module be compiled twice.
///
/// # Safety
/// The result does not outlive the job's input.
pub(super) unsafe fn context_for(Job { input, options, .. }: Job<'_>, output: Output) -> Context {
    let mut context = match (input, output) {
        (JobInput::Whole(Source::Unchecked(module), Inlining { libraries: [], .. }), Output::Object)
            if options.vector_routines.iter().next().is_none() =>
        {
            // SAFETY: the caller's promise.
            unsafe { module.borrow_context() }
        }
        (JobInput::Part(part), Output::Object) => part.take_context().unwrap_or_else(Context::new),
        _ => Context::new(),
    };
    context.discards_tbaa = !options.uses_alias_analysis() && output != Output::Ir;
    context
}

/// Gives the module, and its interface without the exports, which preparing it decides.
pub(super) fn load<'c>(
    context: &'c Context,
    name: &str,
    (source, inlining): (Source<'_>, Inlining<'_>),
    target: &Target,
    options: &Options,
) -> Result<(Module<'c>, Interface)> {
    let mut module = read::read(context, name, source, target, options.debug_info)?;
    let interface = describe(&module, target);
    let assumptions = inlining.import(&mut module, name, target.platform, options.debug_info)?;
    Ok((module, Interface { assumptions, ..interface }))
}

/// The part of a module's interface that is as its author wrote it.
pub(super) fn describe(module: &Module<'_>, target: &Target) -> Interface {
    let imports = calls::declared_imports(module, target.platform);
    let locals = module.globals().filter(|global| global.is_local() && !global.name().is_empty());
    let locals =
        locals.map(|global| LocalNames::hash(target.platform.source_name_of_ir(global.name()))).collect();
    let is_empty = module.globals().all(|global| global.is_import()) && !module.has_assembly();
    Interface { imports, locals, is_empty, requests: Requests::of_module(module), ..Interface::default() }
}

/// What a module's own and inline assembly may do that its IR does not show.
#[derive(Default)]
pub(super) struct Assembly {
    pub is_present: bool,
    /// Whether the assembly has `.incbin` or `.include`.
    pub reads_files: bool,
}

impl Assembly {
    pub fn of(module: &Module<'_>) -> Self {
        let functions =
            module.contents().has_inline_assembly.then(|| module.functions()).into_iter().flatten();
        let instructions =
            functions.flat_map(|function| function.blocks()).flat_map(|block| block.instructions());
        let inline = instructions.filter_map(|instruction| Some(instruction.as_call()?.callee().assembly()));
        let mut found = Self::default();
        for text in inline.chain([module.assembly()]).filter(|text| !text.is_empty()) {
            found.is_present = true;
            found.reads_files |= text.windows(4).any(|word| word.eq_ignore_ascii_case(b".inc"));
        }
        found
    }
}
