//! Reads bytes, or the user's module, into a verified module in our own context, and checks that it is
//! meant for the target.

mod archive;
mod glance;
pub(crate) mod limits;
mod newer;
mod payload;
mod requests;
mod script;
mod sniff;
mod symbols;
mod text;
mod upgrade;

pub(crate) use self::archive::{Archive, is_archive, slice_for};
pub(crate) use self::glance::shows_assembly;
pub(crate) use self::payload::{Payload, read_file};
pub(crate) use self::requests::Requests;
pub(crate) use self::script::script_inputs;
use self::sniff::{Content, check_producer, other_language, sniff};
pub(crate) use self::sniff::{is_bitcode, is_object};
pub(crate) use self::symbols::ObjectSymbols;
use self::upgrade::upgrade;
use crate::base::error::{Error, Result};
use crate::base::platform::Arch;
use crate::base::remedy::Remedy;
use crate::ffi::context::{Context, LayoutFacts, Module};
use crate::ffi::fatal::Failure;
use crate::ffi::llvm_version;
use crate::ffi::reader::{
    ModuleView, Nesting, Parsed, SyntaxError, Verified, bitcode_producer, read_bitcode, read_bitcode_module,
    read_text,
};
use crate::ffi::unchecked::UncheckedModule;
use crate::target::Target;

#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    /// Text or bitcode.
    Bytes(&'a [u8]),
    /// A module in the user's context. A fatal error would leave that context unusable, so the module is
    /// copied out before it is compiled.
    Module(ModuleView<'a>),
    /// Bitcode that [`copy`] wrote from a verified module, and which needs no verifying again.
    Copy(&'a [u8]),
    /// A module that the user vouches for. Reading it in its own context uses it up, and reading it in any
    /// other copies it.
    Unchecked(&'a UncheckedModule),
    /// Bitcode that [`copy`] wrote from an unchecked module.
    UncheckedCopy(&'a [u8]),
}

impl<'a> Source<'a> {
    /// The text or bitcode. A module has none.
    pub fn bytes(self) -> &'a [u8] {
        match self {
            Self::Bytes(bytes) | Self::Copy(bytes) | Self::UncheckedCopy(bytes) => bytes,
            Self::Module(_) | Self::Unchecked(_) => &[],
        }
    }

    /// `None` if that is only known after reading.
    pub fn instruction_count(self) -> Option<usize> {
        match self {
            Self::Module(module) => Some(module.instruction_count()),
            Self::Unchecked(module) => module.read(|module| module.view.instruction_count()),
            _ => None,
        }
    }

    /// Whether this is a module in the user's context, which cannot be hashed or leave its thread.
    pub fn is_module(self) -> bool {
        matches!(self, Self::Module(_) | Self::Unchecked(_))
    }

    pub fn is_unchecked(self) -> bool {
        matches!(self, Self::Unchecked(_) | Self::UncheckedCopy(_))
    }

    /// The source that stands for this one, given the bitcode that [`copy`] wrote from it.
    pub fn copied(self, bitcode: &[u8]) -> Source<'_> {
        if self.is_unchecked() { Source::UncheckedCopy(bitcode) } else { Source::Copy(bitcode) }
    }
}

fn used_up(name: &str) -> Error {
    Error::format(name, "is an unchecked module that has been compiled already")
}

fn invalid(name: &str, Failure { reason, function }: Failure) -> Error {
    Error::Invalid { module: name.to_owned(), function, reason }
}

fn not_ir(name: &str, bytes: &[u8], reason: String) -> Error {
    let error = Error::format(name, reason);
    if sniff::is_windows_image(bytes) { error.with_remedy(Remedy::LoadLibrary) } else { error }
}

fn verify<'a>(name: &str, module: ModuleView<'a>) -> Result<Verified<'a>> {
    module.verify().map_err(|failure| invalid(name, failure))
}

fn verify_user_module<'a>(name: &str, module: ModuleView<'a>) -> Result<Verified<'a>> {
    check_for_verifier(name, module)?;
    verify(name, module)
}

/// Writes the user's module as bitcode, after verifying it unless it is unchecked.
pub(crate) fn copy(name: &str, source: Source<'_>) -> Result<Vec<u8>> {
    match source {
        Source::Module(module) => Ok(verify_user_module(name, module)?.to_bitcode()),
        Source::Unchecked(module) => module.read(|module| module.to_bitcode()).ok_or_else(|| used_up(name)),
        Source::Bytes(_) | Source::Copy(_) | Source::UncheckedCopy(_) => {
            unreachable!("only a module is written as bitcode")
        }
    }
}

/// Shows `look` the user's own module, which it must not change, after verifying it unless it is unchecked.
pub(crate) fn in_place<R>(
    name: &str,
    source: Source<'_>,
    target: &Target,
    look: impl FnOnce(&Module<'_>) -> R,
) -> Result<R> {
    let checked = |module: &Module<'_>| {
        check_target(module, name, &module.data_layout(), target).map(|()| look(module))
    };
    match source {
        Source::Module(module) => verify_user_module(name, module)?.show(checked),
        Source::Unchecked(module) => {
            module.read(|module| module.show(checked)).ok_or_else(|| used_up(name))?
        }
        Source::Bytes(_) | Source::Copy(_) | Source::UncheckedCopy(_) => {
            unreachable!("only a module is anywhere before it is read")
        }
    }
}

/// Bitcode may hold several modules, which are linked into one. ThinLTO moves vtables to a second module
/// when it compiles for whole-program devirtualisation or for control-flow integrity.
pub(crate) fn read<'c>(
    context: &'c Context,
    name: &str,
    source: Source<'_>,
    target: &Target,
    debug_info: bool,
) -> Result<Module<'c>> {
    let (mut module, count) = read_module(context, name, (source, 0), target, debug_info)?;
    for index in 1..count {
        let (other, _) = read_module(context, name, (source, index), target, debug_info)?;
        // LLVM's linker would leave out the `linkonce` definitions that nothing uses yet.
        let unused = other.globals().filter(|global| !(global.is_used() && global.has_comdat()));
        unused.for_each(|global| global.make_link_once_weak());
        module.link_in(other);
        if let Some(Failure { reason, .. }) = context.take_error() {
            return Err(Error::format(
                name,
                format!("holds modules that cannot be linked together: {reason}"),
            ));
        }
    }
    Ok(module)
}

/// Reads the source's module at `index`, and tells how many modules it holds.
fn read_module<'c>(
    context: &'c Context,
    name: &str,
    (source, index): (Source<'_>, u32),
    target: &Target,
    debug_info: bool,
) -> Result<(Module<'c>, u32)> {
    let (layout, mut count) = (target.data_layout(), 1);
    let unreadable = |error| syntax_error(name, error);
    let from_copy = |bytes: &[u8]| {
        context.discard_value_names();
        read_bitcode(context, bytes, layout)
            .and_then(|unfinished| unfinished.finish(debug_info))
            .map_err(unreadable)
    };
    let from_module = |module: &Verified<'_>| {
        module.copy_into(context, layout).map_or_else(|| from_copy(&module.to_bitcode()), Ok)
    };
    let Parsed { mut module, original_layout } = match source {
        Source::Module(module) => from_module(&verify_user_module(name, module)?)?,
        Source::Unchecked(unchecked) => match unchecked.take(context) {
            Some(module) => {
                let original_layout = module.data_layout();
                module.set_data_layout(layout).map_err(|reason| malformed_layout(name, reason))?;
                Parsed { module, original_layout }
            }
            None => unchecked.read(from_module).ok_or_else(|| used_up(name))??,
        },
        Source::Copy(bytes) | Source::UncheckedCopy(bytes) => from_copy(bytes)?,
        Source::Bytes(bytes) => match sniff(bytes).map_err(|reason| not_ir(name, bytes, reason))? {
            Content::Bitcode(bytes) => {
                check_producer(&bitcode_producer(bytes), llvm_version()[0])
                    .map_err(|reason| Error::format(name, reason))?;
                context.discard_value_names();
                let unfinished;
                (unfinished, count) =
                    read_bitcode_module(context, bytes, layout, index).map_err(unreadable)?;
                check_for_verifier(name, unfinished.view())?;
                unfinished.finish(debug_info).map_err(unreadable)?
            }
            Content::Text(text) => parse(context, name, &text, layout)?,
            Content::Object => return Err(Error::format(name, "is an object file, not IR")),
        },
    };
    context.discard_value_names();
    check_target(&module, name, &original_layout, target)?;
    if let Some(layout) = with_non_integral_spaces(layout, &original_layout) {
        module.set_data_layout(&layout).map_err(|reason| malformed_layout(name, reason))?;
    }
    module.set_triple(target.triple());
    let broken_debug_info =
        matches!(source, Source::Bytes(_)) && verify(name, ModuleView::of(&module))?.broken_debug_info;
    let is_unwanted = broken_debug_info || !debug_info || !ModuleView::of(&module).has_current_debug_info();
    // Stripping walks every instruction. Only in bytes can one still have debug info when the module has
    // none: a direct copy takes no location along, and the bitcode reader strips them itself.
    if is_unwanted && (matches!(source, Source::Bytes(_)) || ModuleView::of(&module).has_debug_info()) {
        module.strip_debug_info();
    }
    module.is_unchecked = source.is_unchecked();
    Ok((module, count))
}

fn parse<'c>(context: &'c Context, name: &str, text: &[u8], layout: &str) -> Result<Parsed<'c>> {
    text::check(text).map_err(|reason| past_limit(name, reason))?;
    let parsed = read_text(context, text, layout).or_else(|error| {
        let Some(upgraded) = upgrade(text) else { return Err(error) };
        // Lines keep their numbers, but the message should quote the user's own text if it can.
        read_text(context, &upgraded, layout)
            .map_err(|later| if later.line > error.line { later } else { error })
    });
    let parsed = parsed.map_err(|mut error| {
        if let Some(reason) = other_language(text) {
            return Error::format(name, reason);
        }
        if text::is_cut_short(text) {
            error.message += " (the text ends with a bracket or quote still open: is it truncated?)";
        } else if error.message.contains("no longer supported") {
            error.message += " (convert this text to bitcode with the llvm-as of the LLVM that wrote it)";
        }
        let ours = llvm_version()[0];
        match newer::release(text, &error, ours) {
            Some(theirs) => syntax_error(name, error).with_remedy(Remedy::MatchLlvm { theirs, ours }),
            None => syntax_error(name, error),
        }
    })?;
    check_for_verifier(name, ModuleView::of(&parsed.module))?;
    Ok(parsed)
}

fn past_limit(name: &str, reason: String) -> Error {
    Error::Compile { module: name.to_owned(), function: None, reason }
}

/// Refuses what the verifier itself would crash on.
fn check_for_verifier(name: &str, module: ModuleView<'_>) -> Result<()> {
    let Nesting { types, constants, metadata } = module
        .check_module_flags()
        .and_then(|()| module.inspect())
        .map_err(|failure| invalid(name, failure))?;
    let measures = [
        (limits::TYPE_DEPTH, types.depth),
        (limits::TYPE_PARTS, types.parts),
        (limits::CONSTANT_DEPTH, constants.depth),
        (limits::CONSTANT_PARTS, constants.parts),
        (limits::METADATA_DEPTH, metadata.depth),
    ];
    measures
        .into_iter()
        .try_for_each(|(limit, found)| limit.check(found.into()))
        .map_err(|reason| past_limit(name, reason))
}

fn syntax_error(name: &str, error: SyntaxError) -> Error {
    let SyntaxError { message, line, column, source_line } = error;
    if line == 0 {
        return Error::format(name, format!("is bitcode that cannot be read: {message}"));
    }
    let before = &source_line[..source_line.len().min(column as usize)];
    let column = String::from_utf8_lossy(before).chars().count() as u32 + 1;
    Error::Parse {
        module: name.to_owned(),
        line,
        column,
        message,
        source_line: String::from_utf8_lossy(&source_line).into_owned(),
        remedy: None,
    }
}

fn malformed_layout(name: &str, reason: String) -> Error {
    Error::format(name, format!("has a malformed data layout: {reason}"))
}

/// `ours` with the non-integral address spaces of `original`, if that has any. They describe the
/// frontend's pointers and not the machine: without them, the optimiser may turn a reference that
/// a garbage collector moves into an integer, or copy it with `memcpy`.
fn with_non_integral_spaces(ours: &str, original: &str) -> Option<String> {
    let marks: Vec<&str> = original
        .split('-')
        .filter(|entry| {
            // LLVM 22 can also mark a pointer's own entry, as unstable or as having external state.
            let is_flagged = entry.starts_with("pu") || entry.starts_with("pe");
            entry.starts_with("ni:") || is_flagged && entry.split(':').nth(1) == Some("64")
        })
        .collect();
    (!marks.is_empty()).then(|| format!("{ours}-{}", marks.join("-")))
}

/// Refuses a module for another architecture, or whose data layout places data differently from the
/// target's. Another OS or object format is accepted, and so is a layout that only prefers other
/// alignments.
fn check_target(module: &Module<'_>, name: &str, layout: &str, target: &Target) -> Result<()> {
    let wrong = |found: String, expected: String| {
        Err(Error::WrongTarget { module: name.to_owned(), found, expected })
    };
    let triple = module.triple();
    if !matches!(triple.split('-').next(), Some("" | "unknown"))
        && Arch::of_triple(&triple) != Some(target.platform.arch)
    {
        return wrong(triple, target.triple().to_owned());
    }
    if layout.is_empty() || layout == target.data_layout() {
        return Ok(());
    }
    let facts =
        |layout| LayoutFacts::of(module.context, layout).map_err(|reason| malformed_layout(name, reason));
    let (theirs, ours) = (facts(layout)?, facts(target.data_layout())?);
    let differ = |found: String, expected: String| {
        wrong(format!("a data layout with {found}"), format!("{}, with {expected}", target.triple()))
    };
    if theirs.little_endian != ours.little_endian {
        return differ("big-endian byte order".into(), "little-endian byte order".into());
    }
    if theirs.pointer_size != ours.pointer_size {
        return differ(
            format!("{}-byte pointers", theirs.pointer_size),
            format!("{}-byte pointers", ours.pointer_size),
        );
    }
    match theirs.alignments.into_iter().zip(ours.alignments).find(|(theirs, ours)| theirs != ours) {
        Some(((ty, theirs), (_, ours))) => {
            differ(format!("{ty} aligned to {theirs} bytes"), format!("{ty} aligned to {ours} bytes"))
        }
        None => Ok(()),
    }
}
