"""A pytest plugin that lets tinygrad 0.12's tests run on tinygrad 0.14, on either backend.

0.12.0 is the last release that holds the dtype and ops tests. They use a few names that have gone
since, and two helper modules that no release holds. This supplies those, and edits no test.
"""

import sys
from types import ModuleType

import numpy as np
import pytest
import tinygrad.device
import tinygrad.dtype
import tinygrad.helpers
import tinygrad.runtime.ops_python
from tinygrad import Device, Tensor, dtypes
from tinygrad.dtype import DTYPES_DICT, _to_np_dtype, truncate


def is_native(dtype):
    return dtype in Device.default.renderer.supported_dtypes()


def random_values(dtype, count):
    if dtype == dtypes.bool:
        return np.random.random(count) < 0.5
    reach = 10 if dtypes.is_float(dtype) else 100
    values = np.random.uniform(0 if dtypes.is_unsigned(dtype) else -reach, reach, count)
    if dtype == dtypes.bfloat16:  # NumPy holds these as float32.
        values = np.array([truncate[dtype](value) for value in values])
    return values.astype(_to_np_dtype(dtype))


def assert_tensor_is(tensor, dtype, expected):
    assert tensor.dtype == dtype
    # Upstream's tolerances.
    tolerance = {dtypes.half: 1e-3, dtypes.bfloat16: 1e-2}.get(dtype, 1e-7)
    np.testing.assert_allclose(tensor.numpy(), expected, rtol=tolerance)


def ignoring_requires_grad(function):
    """Every float tensor now has a gradient."""
    return lambda *args, requires_grad=None, **kwargs: function(*args, **kwargs)


def provide(name, **members):
    sys.modules[name] = ModuleType(name)
    vars(sys.modules[name]).update(members)


vars(tinygrad.helpers).update(CI=False, AMD_LLVM=False, EMULATE="", CPU_LLVM=not is_native(dtypes.half))
tinygrad.device.is_dtype_supported = is_native
tinygrad.runtime.ops_python.from_storage_scalar = tinygrad.dtype.from_storage_scalar
Tensor.__init__ = ignoring_requires_grad(Tensor.__init__)
for constructor in ("empty", "ones", "randn"):
    setattr(Tensor, constructor, staticmethod(ignoring_requires_grad(getattr(Tensor, constructor))))
# `dtypes.max(t)` has become `t.max`.
type(dtypes).max = staticmethod(lambda dtype: dtype.max)
type(dtypes).min = staticmethod(lambda dtype: dtype.min)

provide("test", __path__=[])
provide("test.unit", __path__=[])
provide("test.helpers", rand_for_dtype=random_values)
provide(
    "test.unit.test_dtype_spec",
    _assert_eq=assert_tensor_is,
    core_dtypes=list(DTYPES_DICT.values()),
    dtype_ints=[dtype for dtype in dtypes.ints if is_native(dtype)],
    dtype_floats=[dtype for dtype in dtypes.floats if is_native(dtype)],
    FP8E4M3_MAX=448.0,
    FP8E5M2_MAX=57344.0,
)


@pytest.fixture(autouse=True, scope="class")
def same_numbers_on_each_backend():
    np.random.seed(0)


def pytest_collection_modifyitems(items):
    # Each dtype's class inherits this test, so it would count against a backend with more dtypes.
    for item in items:
        if item.name == "test_dtypes_fields":
            item.add_marker(pytest.mark.skip(reason="`dtypes.fields` has gone"))
