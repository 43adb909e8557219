//! Checks one argument, and converts it into a slot that a thunk loads.

use std::mem::MaybeUninit;

use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyInt;

/// An integer in two's complement, or in the low half an address or the bits of a double.
pub type Slot = u128;

/// Why an argument was refused. The caller knows which argument it was.
pub enum Refusal {
    Type,
    Range,
    NotContiguous,
    /// Python code that the conversion ran has raised something else, such as `KeyboardInterrupt`.
    Raised(PyErr),
}

impl From<PyErr> for Refusal {
    fn from(error: PyErr) -> Self {
        Python::attach(|py| match error {
            _ if error.is_instance_of::<PyTypeError>(py) => Self::Type,
            _ if error.is_instance_of::<PyOverflowError>(py) => Self::Range,
            _ => Self::Raised(error),
        })
    }
}

pub struct Parameter {
    /// The type in the IR.
    name: String,
    kind: Kind,
}

enum Kind {
    Integer {
        least: i128,
        greatest: u128,
    },
    /// A finite value whose magnitude reaches `limit` would round to infinity.
    Float {
        limit: f64,
    },
    Pointer,
}

impl Parameter {
    pub fn new((name, least, greatest, limit): (String, i128, u128, f64)) -> Self {
        let kind = match name.as_str() {
            "ptr" => Kind::Pointer,
            _ if name.starts_with('i') => Kind::Integer { least, greatest },
            _ => Kind::Float { limit },
        };
        Self { name, kind }
    }

    /// A buffer is exported into `view`, and so cannot move or be freed before that is dropped. `pointee` is
    /// asked about any other object than an array, an `int` or `None`.
    pub fn convert<'py>(
        &self,
        argument: &Bound<'py, PyAny>,
        view: &mut View<'py>,
        pointee: &Py<PyAny>,
    ) -> Result<Slot, Refusal> {
        match self.kind {
            Kind::Integer { least, greatest } => integer(argument, least, greatest),
            Kind::Float { limit } => match argument.extract::<f64>()? {
                value if value.is_finite() && value.abs() >= limit => Err(Refusal::Range),
                value => Ok(value.to_bits().into()),
            },
            Kind::Pointer => pointer(argument, view, pointee),
        }
    }

    /// `place` says which argument of which function it is.
    pub fn explain(&self, refusal: Refusal, place: &str, argument: &Bound<'_, PyAny>) -> PyErr {
        let (name, given) = (&self.name, argument.get_type().name());
        match (refusal, given) {
            (Refusal::Raised(error), _) | (_, Err(error)) => error,
            (Refusal::Type, Ok(given)) => {
                let wanted = match self.kind {
                    Kind::Integer { .. } => "an integer",
                    Kind::Float { .. } => "a number",
                    Kind::Pointer => "a contiguous buffer, an address or None",
                };
                PyTypeError::new_err(format!("{place} is `{name}`, which takes {wanted}, not {given}"))
            }
            (Refusal::Range, _) => {
                let range = match self.kind {
                    Kind::Integer { least, greatest } => format!(" ({least} to {greatest})"),
                    _ => String::new(),
                };
                PyOverflowError::new_err(format!("{place} is out of range for `{name}`{range}"))
            }
            (Refusal::NotContiguous, Ok(given)) => PyValueError::new_err(format!(
                "{place} is a {given} that is not contiguous; pass a copy, as `numpy.ascontiguousarray` makes"
            )),
        }
    }
}

fn integer(argument: &Bound<'_, PyAny>, least: i128, greatest: u128) -> Result<Slot, Refusal> {
    let signed = match argument.extract::<i64>().map_err(Refusal::from) {
        Ok(value) => value.into(),
        // NumPy's `bool` has no `__index__`.
        Err(Refusal::Type) => argument.extract::<bool>()?.into(),
        Err(Refusal::Range) => match argument.extract::<u128>() {
            Ok(value) => return if value <= greatest { Ok(value) } else { Err(Refusal::Range) },
            Err(_) => argument.extract::<i128>()?,
        },
        Err(refusal) => return Err(refusal),
    };
    let fits = u128::try_from(signed).map_or(signed >= least, |value| value <= greatest);
    if fits { Ok(signed as Slot) } else { Err(Refusal::Range) }
}

fn pointer<'py>(
    argument: &Bound<'py, PyAny>,
    view: &mut View<'py>,
    pointee: &Py<PyAny>,
) -> Result<Slot, Refusal> {
    if argument.is_none() {
        return Ok(0);
    }
    if argument.is_exact_instance_of::<PyInt>() {
        return Ok(argument.extract::<u64>()?.into());
    }
    let exported = view.export(argument)?;
    if exported.is_none_or(|buffer| buffer.ndim == 0)
        && let Some(address) = pointee.bind(argument.py()).call1((argument,))?.extract::<Option<u64>>()?
    {
        return Ok(address.into());
    }
    let buffer = exported.ok_or(Refusal::Type)?;
    // SAFETY: `buffer` is a live export.
    match unsafe { ffi::PyBuffer_IsContiguous(buffer, b'A' as _) } {
        0 => Err(Refusal::NotContiguous),
        _ => Ok(buffer.buf as Slot),
    }
}

/// The place for one exported buffer. It must not move while it holds one, since a `Py_buffer` may point into
/// itself. PyO3's own type allocates for that reason, and asks for the format, which NumPy is slow to make.
pub struct View<'py> {
    buffer: MaybeUninit<ffi::Py_buffer>,
    exported: Option<Python<'py>>,
}

impl<'py> View<'py> {
    pub fn empty() -> Self {
        Self { buffer: MaybeUninit::uninit(), exported: None }
    }

    /// `None` if the object is no buffer.
    fn export(&mut self, object: &Bound<'py, PyAny>) -> PyResult<Option<&ffi::Py_buffer>> {
        // SAFETY: `object` is live and this thread is attached. A call that succeeds fills in the buffer.
        unsafe {
            if ffi::PyObject_CheckBuffer(object.as_ptr()) == 0 {
                return Ok(None);
            }
            if ffi::PyObject_GetBuffer(object.as_ptr(), self.buffer.as_mut_ptr(), ffi::PyBUF_STRIDES) != 0 {
                return Err(PyErr::fetch(object.py()));
            }
            self.exported = Some(object.py());
            Ok(Some(self.buffer.assume_init_ref()))
        }
    }
}

impl Drop for View<'_> {
    fn drop(&mut self) {
        if self.exported.is_some() {
            // SAFETY: `export` has filled in the buffer, and its token shows that this thread is attached.
            unsafe { ffi::PyBuffer_Release(self.buffer.as_mut_ptr()) }
        }
    }
}
