//! `orcjit._call`, the part of the Python package that ctypes cannot do: calls that are quick and that check
//! their arguments, and callbacks that are safe while the interpreter shuts down. It holds no LLVM.

mod function;
mod parameter;
mod resolver;

#[pyo3::pymodule]
mod _call {
    #[pymodule_export]
    use crate::{function::Function, resolver::resolver};
}
