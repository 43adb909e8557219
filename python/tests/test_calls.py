"""`module["name"]`, and the checks of `module.function`."""

import array
import ctypes
import gc
import math
import mmap
import platform
import subprocess
import sys
import threading
from ctypes import POINTER, c_bool, c_char_p, c_double, c_float, c_int, c_int64, c_void_p

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orcjit import Compiler, Error, ErrorKind, Jit

jit = Jit(isolate_modules=True)


def identity(parameter, result=None, convention=""):
    bare = parameter.split()[0]
    return jit.add(f"define {convention} {result or bare} @f({parameter} %x) {{ ret {bare} %x }}")["f"]


@pytest.mark.parametrize("bits", [2, 7, 8, 16, 32, 33, 64, 65, 127, 128])
def test_integers_at_the_edges_of_their_range(bits):
    least, signed_top, top = -(1 << bits - 1), (1 << bits - 1) - 1, (1 << bits) - 1
    plain = identity(f"i{bits}")
    signed = identity(f"i{bits} signext", f"signext i{bits}")
    unsigned = identity(f"i{bits} zeroext", f"zeroext i{bits}")
    assert [plain(n) for n in (least, -1, 0, signed_top, top)] == [least, -1, 0, signed_top, -1]
    assert [signed(n) for n in (least, -1, signed_top)] == [least, -1, signed_top]
    # Only a narrow result is extended, so a wider one has no sign of its own.
    assert [unsigned(n) for n in (0, top)] == [0, top if bits < 32 else -1]
    beyond = [(plain, least - 1), (plain, top + 1), (signed, signed_top + 1), (unsigned, -1), (plain, 10**99)]
    for function, number in beyond:
        with pytest.raises(OverflowError, match=f"argument 1 of `f` is out of range for `i{bits}`"):
            function(number)


def test_a_narrow_argument_is_extended_and_a_narrow_result_is_cut():
    module = jit.add("""
        define i32 @widen(i8 signext %x) { %r = sext i8 %x to i32  ret i32 %r }
        define i8 @low(i32 %x) { %r = trunc i32 %x to i8  ret i8 %r }
        define i1 @odd(i32 %x) { %r = trunc i32 %x to i1  ret i1 %r }""")
    assert (module["widen"](-3), module["low"](0x1234FF)) == (-3, -1)
    assert (module["odd"](6), module["odd"](7)) == (False, True)
    assert type(module["odd"](7)) is bool


def test_booleans():
    same = identity("i1")
    assert [same(value) for value in (True, False, 1, 0, np.True_)] == [True, False, True, False, True]
    with pytest.raises(OverflowError):
        same(2)


@pytest.mark.parametrize(
    ("name", "dtype"), [("half", np.float16), ("float", np.float32), ("double", np.float64)]
)
def test_floats_round_as_numpy_does(name, dtype):
    same, largest = identity(name), float(np.finfo(dtype).max)

    @settings(derandomize=True, database=None, deadline=None)
    @given(st.floats(-largest, largest))
    def check(value):
        assert same(value) == float(dtype(value))

    check()
    assert (same(3), same(np.float32(0.5)), same(-math.inf)) == (3.0, 0.5, -math.inf)
    assert math.isnan(same(math.nan))
    with pytest.raises(OverflowError):
        same(int(largest) * 2)


def test_other_floats():
    wide = ["fp128", *["x86_fp80"] * (platform.machine() == "x86_64")]
    assert [identity(name)(0.1) for name in wide] == [0.1] * len(wide)
    assert identity("bfloat")(1.004) == 1.0078125


@pytest.mark.parametrize(
    ("parameter", "argument"),
    [
        *[("i32", value) for value in (1.0, "1", None, b"1", np.float64(1), np.zeros(3, int))],
        *[("double", value) for value in ("1", None, 1j, np.zeros(3))],
        *[("ptr", value) for value in (1.0, "text", [1], True, np.float32(1), np.True_, object(), len)],
    ],
)
def test_an_argument_of_another_type(parameter, argument):
    with pytest.raises(TypeError, match=f"argument 1 of `f` is `{parameter}`.*not {type(argument).__name__}"):
        identity(parameter)(argument)


def test_the_count_of_arguments():
    same = identity("i32")
    for arguments in ((), (1, 2)):
        with pytest.raises(TypeError, match=f"`i32 \\(i32\\)`, so it takes 1 argument, not {len(arguments)}"):
            same(*arguments)
    with pytest.raises(TypeError):
        same(x=1)


def test_a_pointer_takes_any_contiguous_buffer():
    first = jit.add("define i8 @f(ptr %p) { %r = load i8, ptr %p  ret i8 %r }")["f"]
    mapping = mmap.mmap(-1, 8)
    mapping[0] = 7
    buffers = [
        *(b"\7", bytearray([7]), memoryview(b"\0\7")[1:], array.array("q", [7]), mapping),
        *(np.full((2, 3), 7), np.full((2, 3), 7, order="F"), np.arange(9)[7:], np.array(7)),
        *(np.array([7], "datetime64[s]"), np.broadcast_to(np.array(7), (1, 1))),
        *(c_int(7), (c_int * 2)(7, 0), ctypes.create_string_buffer(b"\7")),
    ]
    assert [first(buffer) for buffer in buffers] == [7] * len(buffers)


def test_a_pointer_takes_what_stands_for_an_address():
    same, number = identity("ptr"), c_int()
    address = ctypes.addressof(number)
    pointers = [address, np.uint64(address), c_void_p(address), ctypes.pointer(number), ctypes.byref(number)]
    assert [same(pointer) for pointer in pointers] == [address] * len(pointers)
    assert [same(null) for null in (None, 0, c_void_p(), POINTER(c_int)())] == [0] * 4
    assert ctypes.string_at(same(text := c_char_p(b"text"))) == text.value
    assert same(2**64 - 1) == 2**64 - 1
    for number in (-1, 2**64):
        with pytest.raises(OverflowError):
            same(number)


def test_functions_are_pointers():
    apply = jit.add("define i32 @f(ptr %g) { %r = call i32 %g(i32 5)  ret i32 %r }")["f"]
    assert apply(identity("i32")) == 5
    assert apply(ctypes.CFUNCTYPE(c_int, c_int)(lambda x: -x)) == -5


@pytest.mark.parametrize(
    "buffer",
    [
        np.zeros(8)[::2],
        np.zeros(8)[::-1],
        np.zeros((4, 4))[:, :2],
        np.broadcast_to(1, 4),
        memoryview(b"abcd")[::2],
    ],
)
def test_a_buffer_with_gaps(buffer):
    with pytest.raises(ValueError, match=r"argument 1 of `f` .* not contiguous"):
        identity("ptr")(buffer)


def test_a_buffer_is_held_for_the_call_alone():
    call = jit.add("define void @f(ptr %buffer, ptr %g, i8 %n) { call void %g()  ret void }")["f"]
    buffer, refused = bytearray(1), []

    @ctypes.CFUNCTYPE(None)
    def grow():
        try:
            buffer.extend(bytes(4096))
        except BufferError:
            refused.append(True)

    call(buffer, grow, 0)
    with pytest.raises(OverflowError):
        call(buffer, grow, 999)
    grow()
    assert (refused, len(buffer)) == ([True], 4097)


@pytest.mark.parametrize("convention", ["", "fastcc", "swiftcc", "preserve_mostcc"])
def test_many_arguments_and_a_struct_of_results(convention):
    types = ["i8", "double", "ptr", "float", "i64"] * 6
    values = [np.full(1, n, np.int8) if ty == "ptr" else n for n, ty in enumerate(types)]
    struct, body = "{ " + ", ".join(types) + " }", ""
    for n, ty in enumerate(types):
        body += f"%s{n} = insertvalue {struct} {f'%s{n - 1}' if n else 'poison'}, {ty} %p{n}, {n}\n"
    parameters = ", ".join(f"{ty} %p{n}" for n, ty in enumerate(types))
    function = jit.add(f"define {convention} {struct} @f({parameters}) {{ {body} ret {struct} %s29 }}")["f"]
    assert function(*values) == tuple(getattr(getattr(v, "ctypes", v), "data", v) for v in values)


def test_a_result_in_memory():
    fill = jit.add("define void @f(ptr sret([4 x i64]) %out, i64 %n) { store i64 %n, ptr %out  ret void }")[
        "f"
    ]
    out = np.zeros(4, np.int64)
    assert (fill(out, 9), out[0]) == (None, 9)


@pytest.mark.parametrize(
    ("parameter", "named"),
    [
        ("<4 x float>", "<4 x float>"),
        ("{ i32, { i8, i8 } }", "{ i32, { i8, i8 } }"),
        ("[2 x i32]", "[2 x i32]"),
        ("i256", "i256"),
        ("ptr byval(i64)", "ptr byval"),
        ("i32, ...", "..."),
    ],
)
def test_types_that_python_has_no_value_for(parameter, named):
    with pytest.raises(Error, match=r"Module\.function") as caught:
        jit.add(f"define void @f({parameter}) {{ ret void }}")["f"]
    assert caught.value.kind == ErrorKind.SIGNATURE
    assert f"stands for `{named}`" in str(caught.value)


def test_lookups():
    ir = "define i32 @one() { ret i32 1 }  @n = global i32 0"
    module = jit.add(ir)
    assert [name in module for name in ("one", "n", "two")] == [True, True, False]
    assert module["one"] is module["one"]
    assert (module["one"].address, module["one"].signature) == (module.address("one"), "i32 ()")
    for caught_as in (KeyError, Error):
        with pytest.raises(caught_as, match="did you mean `one`"):
            module["onee"]
    with pytest.raises(Error, match="data"):
        module["n"]
    with pytest.raises(Error, match="carries no types"):
        jit.add(Compiler().object(ir))["one"]


def test_a_function_keeps_its_module_and_no_longer():
    gc.disable()
    try:
        own = Jit()
        one = own.add("define i32 @one() { ret i32 1 }")["one"]
        assert (one(), own.stats().modules) == (1, 1)
        del one
        assert own.stats().modules == 0
    finally:
        gc.enable()


WAITS = """define void @wait(ptr %entered, ptr %flag) {
  store volatile i8 1, ptr %entered  br label %loop
loop:
  %set = load volatile i8, ptr %flag  %done = icmp ne i8 %set, 0  br i1 %done, label %end, label %loop
end:
  ret void }"""


def test_other_threads_run_during_a_call():
    entered, flag = bytearray(1), bytearray(1)
    thread = threading.Thread(target=jit.add(WAITS)["wait"], args=(entered, flag), daemon=True)
    thread.start()
    while not entered[0]:
        pass
    flag[0] = 1
    thread.join(60)
    assert not thread.is_alive()


def test_a_daemon_thread_returns_while_the_interpreter_shuts_down():
    program = f"""
import orcjit, threading, time
entered, flag = bytearray(1), bytearray(1)
threading.Thread(target=orcjit.Jit().add({WAITS!r})["wait"], args=(entered, flag), daemon=True).start()
while not entered[0]: pass
class Last:
    def __del__(self, flag=flag, sleep=time.sleep): flag[0] = 1; sleep(0.2); print("ended")
last = Last()
"""
    result = subprocess.run(
        [sys.executable, "-c", program], check=False, capture_output=True, text=True, timeout=120
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, "ended\n", "")


SCALE = "define double @f(double %x, i64 %n) { %m = sitofp i64 %n to double  %r = fmul double %x, %m  ret double %r }"


@pytest.mark.parametrize(
    "types",
    [
        (c_int, c_double, c_int64),
        (c_float, c_double, c_int64),
        (c_double, c_float, c_int64),
        (c_double, c_int64, c_int64),
        (c_double, c_double),
        (c_bool,),
    ],
)
def test_ctypes_that_could_only_give_garbage(types):
    with pytest.raises(
        Error, match=r"is defined as `double \(double, i64\)`, but was requested as"
    ) as caught:
        jit.add(SCALE).function("f", *types)
    assert caught.value.kind == ErrorKind.SIGNATURE


def test_ctypes_that_work_in_practice():
    module = jit.add(SCALE)
    assert module.function("f", c_double, c_double, c_void_p)(1.5, 4) == 6
    assert module.function("f", c_double, c_double, c_int64, c_int)(1.5, 4, 99) == 6
    assert module.function("f", None, c_double, c_int64)(1.5, 4) is None

    class Both(ctypes.Structure):
        _fields_ = (("low", c_int64), ("high", c_int64))

    if sys.platform != "win32":
        high = jit.add("define i64 @f(i64 %low, i64 %high) { ret i64 %high }")
        assert high.function("f", c_int64, Both)(Both(1, 2)) == high.function("f", c_int64)(Both(1, 2)) == 2


def test_with_no_parameter_types_each_call_is_counted():
    scale = jit.add(SCALE).function("f", c_double)
    assert scale(c_double(1.5), c_int64(4)) == 6
    assert ctypes.cast(scale, c_void_p).value == scale.module.address("f")
    with pytest.raises(Error, match="called with 1 of them"):
        scale(c_double(1.5))
    scale.argtypes = (c_double, c_int64)
    assert scale(1.5, 4) == 6
