//! The baseline code generator, which turns verified IR into an object in a small part of LLVM's time.
//!
//! The shim [decodes](crate::ffi::decoded) each function where it lies. [`lower`] turns it into [`ops`],
//! [`liveness`] gives a home to each variable that outlives its block, and [`allocate`] picks the other
//! registers while an [`arch`] encodes. Each step refuses what it does not positively know, and that function
//! is then left to LLVM, in a second object.

mod allocate;
mod arch;
mod code;
mod convention;
mod liveness;
mod lower;
mod object;
mod ops;
mod scope;
mod symbols;

use self::arch::Assembler;
use self::arch::aarch64::AArch64;
use self::arch::x86_64::X86_64;
use self::code::{Code, Relocation, RelocationKind};
use self::convention::Convention;
use self::liveness::Liveness;
use self::lower::{Abilities, IntrinsicCache};
use self::object::Draft;
use self::scope::KnownCpus;
use self::symbols::{Symbol, Symbols};
use super::{Coverage, Partial, PartialGenerator, Readiness};
use crate::base::names;
use crate::base::platform::Arch;
use crate::compile::FpContract;
use crate::compile::job::{Company, Options};
use crate::ffi::context::Module;
use crate::ffi::decoded::{Binding, Decoder, Fate, Global, GlobalKind, Globals, Reason};
use crate::target::Target;

/// A direct call on AArch64 reaches no further.
const MOST_CODE: u32 = 1 << 27;

/// What is kept between modules only saves time.
#[derive(Default)]
pub(super) struct BaselineGenerator {
    cpus: KnownCpus,
    lowering: lower::Scratch,
    function: ops::Function,
    liveness: Liveness,
    allocation: allocate::Scratch,
}

/// The work on one module.
struct Run<'a> {
    generator: &'a mut BaselineGenerator,
    target: &'a Target,
    options: &'a Options,
    convention: &'static Convention,
    decoder: Decoder<'a>,
    symbols: Symbols<'a>,
    intrinsics: IntrinsicCache,
    draft: Draft,
}

impl PartialGenerator for BaselineGenerator {
    fn object<'c>(
        &mut self,
        module: &Module<'c>,
        readiness: Readiness,
        target: &Target,
        options: &Options,
    ) -> Result<Partial<'c>, Reason> {
        let convention = Convention::of(target.platform).ok_or(Reason::Convention)?;
        let globals = Globals::of(module, target.data_layout());
        scope::admit(module, &globals, target.platform, options)?;
        let mut run = Run {
            generator: self,
            target,
            options,
            convention,
            decoder: globals.decoder(),
            symbols: Symbols::new(&globals, options.share_weak),
            intrinsics: IntrinsicCache::default(),
            draft: Draft::new(target.platform, globals.len()),
        };
        let coverage = run.functions()?;
        let Run { mut decoder, symbols, mut draft, .. } = run;
        draft.add_data(&globals, &mut decoder, options.company)?;
        let fates = draft.settle(&symbols);
        let needs_inliner = || {
            let is_missing = |(global, fate): (&Global<'_>, &Fate)| {
                global.must_be_inlined && (global.is_import() || *fate != Fate::Taken)
            };
            readiness == Readiness::Verified && globals.iter().zip(&fates).any(is_missing)
        };
        let is_whole = fates.iter().all(|&fate| fate == Fate::Taken);
        if needs_inliner() || !is_whole && options.company == Company::Unknown {
            return Err(Reason::Module);
        }
        let marker = names::remainder_marker(options.company.input());
        let (remainder, promoted) = match is_whole {
            true => (None, Vec::new()),
            false => module
                .remainder(&fates, &marker)
                .map(|(rest, promoted)| (Some(rest), promoted))
                .ok_or(Reason::Module)?,
        };
        let object =
            draft.write(module, &symbols, (&promoted, &marker), options.company).ok_or(Reason::Module)?;
        Ok(Partial { object, remainder, coverage })
    }
}

impl Run<'_> {
    fn functions(&mut self) -> Result<Coverage, Reason> {
        let (globals, mut coverage) = (self.symbols.globals, Coverage::default());
        // An ifunc is left to LLVM, and its resolver must be defined beside it.
        let mut resolvers = Vec::new();
        for (index, _) in (0..).zip(globals.iter()).filter(|(_, global)| global.kind == GlobalKind::Ifunc) {
            let resolver =
                self.decoder.content(index).and_then(|content| Some(content.references.first()?.global));
            resolvers.push(
                resolver
                    .filter(|&index| globals[index as usize].kind == GlobalKind::Function)
                    .ok_or(Reason::Module)?,
            );
        }
        for (index, global) in (0..).zip(globals.iter()) {
            if global.kind != GlobalKind::Function || global.is_import() {
                continue;
            }
            let end = self.draft.code.offset();
            match if resolvers.contains(&index) { Err(Reason::Module) } else { self.function(index) } {
                Ok(()) => coverage.compiled += 1,
                Err(reason) => {
                    self.draft.code.truncate(end);
                    coverage.leave(reason, 1);
                }
            }
            if self.draft.code.offset() > MOST_CODE {
                return Err(Reason::Size);
            }
        }
        self.join_calls();
        Ok(coverage)
    }

    fn function(&mut self, index: Symbol) -> Result<(), Reason> {
        let (global, platform) = (&self.symbols.globals[index as usize], self.target.platform);
        let (generator, code) = (&mut *self.generator, &mut self.draft.code);
        if !scope::is_plain_code(global, platform) {
            return Err(Reason::Attribute);
        }
        let padding = if platform.arch == Arch::X86_64 { X86_64::PADDING } else { AArch64::PADDING };
        code.begin_function(global.alignment as u32, padding);
        add_prologue_data(code, &mut self.decoder, index, platform.arch)?;

        let body = self.decoder.body(index)?;
        let has_fma = generator.cpus.has_fma(self.target, body.cpu())?;
        let abilities = Abilities { has_fma, may_fuse: self.options.fp_contract != FpContract::Off };
        let (function, known) = (&mut generator.function, (&mut self.symbols, &mut self.intrinsics));
        lower::lower(&body, (self.convention, abilities), known, &mut generator.lowering, function)?;
        let (liveness, out, scratch) =
            (&mut generator.liveness, (code, platform.os), &mut generator.allocation);
        match platform.arch {
            Arch::X86_64 => allocate::encode::<X86_64<'_>>(function, liveness, out, scratch),
            Arch::AArch64 => allocate::encode::<AArch64<'_>>(function, liveness, out, scratch),
        }?;
        let personality = body.personality().map(|routine| self.symbols.pointer_to(routine));
        let labels = (0..).zip(body.blocks.iter()).filter(|(_, block)| block.is_address_taken);
        self.draft.add_function(index, labels.map(|(block, _)| block), personality, function);
        Ok(())
    }

    /// Fills in the calls of functions that nothing can replace, which spares the link most relocations.
    fn join_calls(&mut self) {
        let mut relocations = std::mem::take(&mut self.draft.code.relocations);
        relocations.retain(|&Relocation { offset, kind, symbol, .. }| {
            let is_fixed = kind == RelocationKind::Call
                && self
                    .symbols
                    .get(symbol)
                    .is_ok_and(|callee| matches!(callee.binding, Binding::Local | Binding::Strong));
            let Some(callee) = is_fixed.then(|| self.draft.offset_of(symbol)).flatten() else { return true };
            let field = match self.target.platform.arch {
                Arch::X86_64 => X86_64::call_field(offset),
                Arch::AArch64 => AArch64::call_field(offset),
            };
            let is_in_reach = self.draft.code.fill(offset, field, callee);
            assert!(is_in_reach, "the size of the code is limited");
            false
        });
        self.draft.code.relocations = relocations;
    }
}

/// A tiered function starts with a jump through its slot, as prologue data.
fn add_prologue_data(
    code: &mut Code,
    decoder: &mut Decoder<'_>,
    index: Symbol,
    arch: Arch,
) -> Result<(), Reason> {
    let content = decoder.content(index).ok_or(Reason::Constant)?;
    let is_misaligned = arch == Arch::AArch64 && content.data.len() % 4 != 0;
    if is_misaligned || content.references.iter().any(|reference| reference.block().is_some()) {
        return Err(Reason::Constant);
    }
    code.bytes.extend_from_slice(&content.data);
    code.relocations.extend(content.references.iter().map(|reference| Relocation {
        offset: code.start + reference.offset as u32,
        kind: RelocationKind::of(reference),
        symbol: reference.global,
        addend: reference.addend,
    }));
    Ok(())
}
