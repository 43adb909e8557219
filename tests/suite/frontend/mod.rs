//! What a frontend needs beyond adding a module and calling it.

mod baseline;
mod cycles;
mod host_functions;
mod imports;
mod inlinable;
mod options;
mod sharing;
mod symbols;
mod unchecked;

use orcjit::{Jit, JitBuilder};

/// An eager JIT and a lazy one.
fn eager_and_lazy(builder: JitBuilder) -> [Jit; 2] {
    [false, true].map(|lazy| builder.clone().lazy(lazy).build().unwrap())
}
