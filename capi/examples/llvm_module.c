// Builds a module with the program's own LLVM, and gives it to orcjit as bitcode.
#include <llvm-c/BitWriter.h>
#include <llvm-c/Core.h>
#include <orcjit.h>
#include <stdio.h>
#include <stdlib.h>

static void check(orcjit_error *error) {
  if (error) {
    fprintf(stderr, "error: %s\n", orcjit_error_message(error));
    orcjit_error_free(error);
    exit(1);
  }
}

// Call this before you build IR or run passes of your own. Without a data layout, both use LLVM's
// default one, in which an i64 is aligned to 4 bytes, and bake wrong offsets into the code.
static void prepare(const orcjit_jit *jit, LLVMModuleRef module) {
  const char *triple, *layout;
  check(orcjit_jit_describe(jit, "triple", &triple));
  check(orcjit_jit_describe(jit, "data_layout", &layout));
  LLVMSetTarget(module, triple);
  LLVMSetDataLayout(module, layout);
}

static orcjit_module *add(const orcjit_jit *jit, const char *name, LLVMModuleRef module) {
  LLVMMemoryBufferRef bitcode = LLVMWriteBitcodeToMemoryBuffer(module);
  orcjit_module *added;
  check(orcjit_jit_add(jit, name, LLVMGetBufferStart(bitcode), LLVMGetBufferSize(bitcode), &added));
  LLVMDisposeMemoryBuffer(bitcode);
  return added;
}

typedef struct {
  int32_t first;
  int64_t second;
} Row;

// Defines `int64_t second(Row *row)`.
static void build(LLVMContextRef context, LLVMModuleRef module) {
  LLVMTypeRef i64 = LLVMInt64TypeInContext(context), ptr = LLVMPointerTypeInContext(context, 0);
  LLVMTypeRef fields[] = {LLVMInt32TypeInContext(context), i64};
  LLVMTypeRef row = LLVMStructTypeInContext(context, fields, 2, false);
  LLVMValueRef function = LLVMAddFunction(module, "second", LLVMFunctionType(i64, &ptr, 1, false));
  LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
  LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(context, function, ""));
  LLVMValueRef field = LLVMBuildStructGEP2(builder, row, LLVMGetParam(function, 0), 1, "");
  LLVMBuildRet(builder, LLVMBuildLoad2(builder, i64, field, ""));
  LLVMDisposeBuilder(builder);
}

int main(void) {
  orcjit_jit *jit;
  check(orcjit_jit_new(NULL, &jit));

  LLVMContextRef context = LLVMContextCreate();
  LLVMModuleRef ir = LLVMModuleCreateWithNameInContext("row", context);
  prepare(jit, ir);
  build(context, ir);
  orcjit_module *module = add(jit, "row", ir);
  LLVMDisposeModule(ir);
  LLVMContextDispose(context);

  orcjit_function second;
  check(orcjit_module_typed_function(module, "second", "i64 (ptr)", &second));
  Row row = {1, 42};
  printf("second({1, 42}) = %d\n", (int)((int64_t (*)(Row *))second)(&row));
  orcjit_module_free(module);
  orcjit_jit_free(jit);
  return 0;
}
