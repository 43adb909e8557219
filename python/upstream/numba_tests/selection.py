"""Which of Numba's tests run. A name is under `numba.tests`, and `NAME/N` takes every Nth of its tests."""

# One or two cheap tests of each thing that depends on the engine.
QUICK = """
    test_codegen.JITCPUCodegenTestCase/2 test_recursion/2 test_cfunc/3 test_nrt.TestNRTIssue/3 test_ctypes/4
    test_object_mode/4 test_withlifting.TestLiftObj/15 test_debuginfo.TestDebugInfo
    test_caching.TestCache.test_inner_then_outer test_parfors.TestPrangeBasic.test_prange01
    npyufunc.test_gufunc.TestGUVectorizeScalar/3 npyufunc.test_ufuncbuilding.TestUfuncBuilding/3
"""

# First the features that depend on the engine, then breadth in the code that is generated.
FULL = """
    test_codegen test_recursion test_cfunc test_ctypes test_nrt test_nrt_refct test_function_type/2
    test_object_mode test_looplifting/2 test_withlifting test_extending test_target_extension
    test_debuginfo test_fastmath test_vectorization test_llvm_pass_timings test_gil test_func_lifetime
    test_caching.TestCache/2 test_caching.TestCacheWithCpuSetting test_caching.TestCFuncCache
    test_caching.TestMultiprocessCache test_parfors_caching.TestParforsCache npyufunc.test_caching/4
    test_dispatcher.TestDispatcher test_dispatcher.TestDispatcherMethods
    test_dispatcher.TestMultiprocessingDefaultParameters test_serialize/2
    test_parfors.TestPrangeBasic/4 test_parfors.TestParforBasic/6 test_parfors.TestParforChunksizing/3
    test_parfors.TestParforsVectorizer test_parfors.TestParforsOptions test_stencils.TestManyStencils/50
    npyufunc.test_ufuncbuilding npyufunc.test_gufunc/2 npyufunc.test_dufunc.TestDUFunc npyufunc.test_errors
    npyufunc.test_vectorize_decor/3

    test_exceptions test_try_except/2 test_generators test_closure test_jitclasses/2 test_struct_ref/2
    test_globals test_array_constants test_mathlib test_complex/3 test_numberctor test_tuples test_enums
    test_optional test_range test_print test_casting test_flow_control.TestFlowControl test_errormodels
    test_nested_calls test_intwidth test_unpack_sequence test_multi3 test_hashing/4 test_unicode/20
    test_listobject/3 test_dictobject/8 test_dyn_array/8 test_record_dtype/2 test_operators.TestOperators
    test_builtins/3 test_random.TestRandom/10
"""

# Tests that may pass on MCJIT alone, since they inspect it or the text of IR, each with what it looks at.
# MCJIT's code generator rewrites Numba's module in place, and these read the text that it leaves.
INSPECTING = {
    "test_debuginfo.TestDebugInfoEmission.test_DILocation": "which instructions are in the entry block",
    "test_debuginfo.TestDebugInfoEmission.test_DILocation_decref": "the number at the end of a value's name",
}
