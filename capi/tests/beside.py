"""Uses liborcjit in a process that has another LLVM: `beside.py LIBORCJIT OTHER FIRST`.

OTHER is `llvmlite` or the path of a shared LLVM. FIRST is `ours` or `other`, which loads first.
Both are loaded globally, which is the worst case, and each works before and after the other does.
"""

import ctypes
import sys
from ctypes import CFUNCTYPE, RTLD_GLOBAL, byref, c_char_p, c_int, c_size_t, c_void_p

ANSWER = b"define i32 @answer() { ret i32 42 }"
# This ends in one of LLVM's fatal errors, whose handler is one for each copy of LLVM.
FATAL = b'define i64 @f() { %r = call i64 @llvm.read_register.i64(metadata !0)  ret i64 %r } !0 = !{!"no"}'


def load_ours(path):
    library = ctypes.CDLL(path, RTLD_GLOBAL)
    library.orcjit_jit_add.restype = c_void_p

    def use():
        jit, module, answer = c_void_p(), c_void_p(), CFUNCTYPE(c_int)()
        library.orcjit_jit_new(None, byref(jit))
        assert library.orcjit_jit_add(jit, b"fatal", FATAL, c_size_t(len(FATAL)), byref(module))
        assert not library.orcjit_jit_add(jit, b"answer", ANSWER, c_size_t(len(ANSWER)), byref(module))
        library.orcjit_module_function(module, b"answer", byref(answer))
        assert answer() == 42

    return use


def load_llvmlite():
    from llvmlite import binding

    ctypes.CDLL(binding.ffi.lib._name, RTLD_GLOBAL)
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()

    def use():
        machine = binding.Target.from_default_triple().create_target_machine()
        engine = binding.create_mcjit_compiler(binding.parse_assembly(ANSWER.decode()), machine)
        engine.finalize_object()
        assert CFUNCTYPE(c_int)(engine.get_function_address("answer"))() == 42

    return use


def load_shared(path):
    llvm = ctypes.CDLL(path, RTLD_GLOBAL)
    for maker in ("LLVMContextCreate", "LLVMCreateMemoryBufferWithMemoryRangeCopy", "LLVMGetFirstTarget"):
        getattr(llvm, maker).restype = c_void_p
    llvm.LLVMPrintModuleToString.restype = c_char_p

    def use():
        context, module = c_void_p(llvm.LLVMContextCreate()), c_void_p()
        text = c_void_p(llvm.LLVMCreateMemoryBufferWithMemoryRangeCopy(ANSWER, c_size_t(len(ANSWER)), b""))
        assert llvm.LLVMParseIRInContext(context, text, byref(module), byref(c_char_p())) == 0
        assert b"ret i32 42" in llvm.LLVMPrintModuleToString(module)
        assert not llvm.LLVMGetFirstTarget(), "orcjit registered its targets in the other LLVM"

    return use


ours, other, first = sys.argv[1:]
loaders = [lambda: load_ours(ours), load_llvmlite if other == "llvmlite" else lambda: load_shared(other)]
users = []
for load in loaders if first == "ours" else reversed(loaders):
    users.append(load())
    for use in users * 2:
        use()
