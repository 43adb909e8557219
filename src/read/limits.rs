//! How large an input may be. Past these, LLVM overflows its stack, runs out of memory, or takes
//! minutes. `docs/input.md` lists them.

#[derive(Clone, Copy)]
pub(crate) struct Limit {
    pub most: u64,
    what: &'static str,
    unit: &'static str,
}

impl Limit {
    pub fn check(self, found: u64) -> Result<(), String> {
        let Self { most, what, unit } = self;
        if found <= most { Ok(()) } else { Err(format!("{what} is over the limit of {most} {unit}")) }
    }
}

const fn limit(what: &'static str, most: u64, unit: &'static str) -> Limit {
    Limit { most, what, unit }
}

pub(crate) const INPUT: Limit = limit("the size of the input", 1 << 30, "bytes");

/// This limit leaves room for a constant of the deepest type that is allowed, inside a function.
pub(crate) const BRACKET_DEPTH: Limit = limit("the nesting of brackets", 2048, "levels");
pub(crate) const TYPE_DEPTH: Limit = limit("the nesting of a type", 1024, "levels");
pub(crate) const CONSTANT_DEPTH: Limit = limit("the nesting of a constant or an alias", 1024, "levels");
pub(crate) const METADATA_DEPTH: Limit = limit("the nesting of metadata", 100_000, "levels");
pub(crate) const TYPE_PARTS: Limit = limit("a type, written out in full,", 1 << 22, "structs and arrays");
pub(crate) const CONSTANT_PARTS: Limit = limit("a constant, written out in full,", 1 << 26, "parts");

pub(crate) const INTEGER: Limit = limit("the width of an integer", 1 << 16, "bits");
pub(crate) const PRODUCT: Limit =
    limit("the width of an integer that is multiplied, divided or converted", 1 << 13, "bits");
pub(crate) const LANES: Limit = limit("the length of a vector", 1 << 14, "elements");
pub(crate) const VECTOR: Limit = limit("the size of a vector", 1 << 17, "bytes");
pub(crate) const MEMBERS: Limit = limit("a struct or array that is used as one value", 1 << 14, "members");

/// Code reaches data with 32-bit offsets, and the object writer builds constants in memory.
pub(crate) const GLOBAL: Limit = limit("its size", 1536 << 20, "bytes");
pub(crate) const GLOBALS: Limit = limit("the size of all globals together", GLOBAL.most, "bytes");
pub(crate) const ALIGNMENT: Limit = limit("an alignment", 1 << 26, "bytes");
pub(crate) const COFF_ALIGNMENT: Limit = limit("an alignment in COFF", 8192, "bytes");
pub(crate) const SLOT: Limit = limit("the size of an `alloca` or an argument", i32::MAX as u64, "bytes");

/// LLVM expands each of the next three into straight-line code.
pub(crate) const INLINE_COPY: Limit = limit("a copy or fill that must be inline", 1 << 18, "bytes");
pub(crate) const PADDING: Limit = limit("the room left for patching", 1 << 16, "bytes");
pub(crate) const FRAMES: Limit = limit("the depth of a frame", 1024, "callers");

pub(crate) const ASSEMBLED: Limit = limit("what directives in assembly repeat or fill", 1 << 28, "bytes");
pub(crate) const REPEATED: Limit = limit("the text that `.rept` in assembly expands to", 1 << 24, "bytes");
pub(crate) const FILE_NUMBER: Limit = limit("the numbering of `.file` in assembly", 1 << 20, "files");
pub(crate) const OPERATORS: Limit = limit("an expression in assembly", 4096, "operators");
