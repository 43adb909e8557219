//! The callable that `module["name"]` gives.

use std::{iter, mem};

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit};
use smallvec::SmallVec;

use crate::parameter::{Parameter, Slot, View};

/// Calls `function` with the arguments in `slots`, and leaves its results there. An exception that the
/// function throws ends the process.
type Thunk = unsafe extern "C-unwind" fn(function: usize, slots: *mut Slot);

/// A call with more arguments than this allocates.
const USUAL_COUNT: usize = 8;

/// A function whose types come from its IR. It checks its arguments, releases the GIL while it runs, and keeps
/// its code loaded.
#[pyclass(frozen, weakref, module = "orcjit")]
pub struct Function {
    /// Its name in the IR.
    #[pyo3(get)]
    name: String,
    /// Its type in the IR, such as `i64 (ptr, double)`.
    #[pyo3(get)]
    signature: String,
    /// Where its code starts.
    #[pyo3(get)]
    address: usize,
    owner: Py<PyAny>,
    thunk: Thunk,
    parameters: Vec<Parameter>,
    results: Vec<ResultKind>,
    returns_struct: bool,
    pointee: Py<PyAny>,
}

#[derive(Clone, Copy)]
enum ResultKind {
    Bool,
    Signed,
    Unsigned,
    Float,
}

impl ResultKind {
    fn named(name: &str) -> PyResult<Self> {
        match name {
            "bool" => Ok(Self::Bool),
            "signed" => Ok(Self::Signed),
            "unsigned" => Ok(Self::Unsigned),
            "float" => Ok(Self::Float),
            _ => Err(PyValueError::new_err(format!("there is no kind of result {name:?}"))),
        }
    }

    fn read(self, py: Python<'_>, slot: Slot) -> PyResult<Py<PyAny>> {
        // The stable ABI has no quick way to make an `int` of 128 bits.
        match (self, i64::try_from(slot as i128)) {
            (Self::Bool, _) => (slot != 0).into_py_any(py),
            (Self::Float, _) => f64::from_bits(slot as u64).into_py_any(py),
            (Self::Signed, Ok(small)) | (Self::Unsigned, Ok(small @ 0..)) => small.into_py_any(py),
            (Self::Signed, _) => (slot as i128).into_py_any(py),
            (Self::Unsigned, _) => slot.into_py_any(py),
        }
    }
}

#[pymethods]
impl Function {
    /// Only `_function.py` makes one. It vouches that `thunk` is a [`Thunk`] for these parameters and results
    /// that is never unloaded, and that `owner` keeps a function of that type at `address`.
    #[new]
    #[expect(clippy::too_many_arguments, reason = "they are the fields")]
    fn new(
        name: String,
        signature: String,
        address: usize,
        owner: Py<PyAny>,
        thunk: std::num::NonZeroUsize,
        parameters: Vec<(String, i128, u128, f64)>,
        results: Vec<String>,
        returns_struct: bool,
        pointee: Py<PyAny>,
    ) -> PyResult<Self> {
        // SAFETY: the address is not null, and the caller vouches for its type.
        let thunk = unsafe { mem::transmute::<usize, Thunk>(thunk.get()) };
        let parameters = parameters.into_iter().map(Parameter::new).collect();
        let results = results.iter().map(|name| ResultKind::named(name)).collect::<PyResult<_>>()?;
        Ok(Self { name, signature, address, owner, thunk, parameters, results, returns_struct, pointee })
    }

    #[pyo3(signature = (*arguments))]
    fn __call__(&self, arguments: &Bound<'_, PyTuple>) -> PyResult<Py<PyAny>> {
        let (py, count) = (arguments.py(), self.parameters.len());
        if arguments.len() != count {
            let (name, signature, given) = (&self.name, &self.signature, arguments.len());
            let plural = if count == 1 { "" } else { "s" };
            let message =
                format!("`{name}` is `{signature}`, so it takes {count} argument{plural}, not {given}");
            return Err(PyTypeError::new_err(message));
        }
        let mut slots = SmallVec::<[Slot; USUAL_COUNT]>::from_elem(0, count.max(self.results.len()));
        let mut views = SmallVec::<[View<'_>; USUAL_COUNT]>::new();
        views.extend(iter::repeat_with(View::empty).take(count));
        for (index, (parameter, argument)) in
            self.parameters.iter().zip(arguments.iter_borrowed()).enumerate()
        {
            slots[index] =
                parameter.convert(&argument, &mut views[index], &self.pointee).map_err(|refusal| {
                    parameter.explain(
                        refusal,
                        &format!("argument {} of `{}`", index + 1, self.name),
                        &argument,
                    )
                })?;
        }

        // SAFETY: there is a slot for each parameter and each result, and `new`'s caller vouches for the rest.
        py.detach(|| unsafe { (self.thunk)(self.address, slots.as_mut_ptr()) });

        let mut results = self.results.iter().zip(&slots).map(|(kind, &slot)| kind.read(py, slot));
        if self.returns_struct {
            return PyTuple::new(py, results.collect::<PyResult<Vec<_>>>()?)?.into_py_any(py);
        }
        results.next().unwrap_or_else(|| Ok(py.None()))
    }

    fn __repr__(&self) -> String {
        format!("<orcjit.Function {}: {}>", self.name, self.signature)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.owner)?;
        visit.call(&self.pointee)
    }
}
