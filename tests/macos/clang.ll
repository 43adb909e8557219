; What Xcode's clang writes by default for C and C++. The tests append each architecture's
; attributes, as group #0.

@.str = private unnamed_addr constant [16 x i8] c"%d %d %d %d %d\0A\00", align 1
@started = internal global i32 0, align 4
@counter = internal thread_local global i32 5, align 4
@tentative = common global i32 0, align 4
@__dso_handle = external hidden global i8
@log_format = private unnamed_addr constant [3 x i8] c"%d\00", section "__TEXT,__oslogstring,cstring_literals", align 1
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @_GLOBAL__sub_I_main.cpp, ptr null }]
@llvm.compiler.used = appending global [1 x ptr] [ptr @log_format], section "llvm.metadata"

declare i32 @printf(ptr noundef, ...) #0
declare i64 @"\01_strlen"(ptr noundef) #0
declare i32 @__cxa_atexit(ptr, ptr, ptr) nounwind
declare extern_weak void @only_in_a_later_macos() #0

define internal void @finish(ptr %object) #0 {
  ret void
}

define internal void @_GLOBAL__sub_I_main.cpp() #0 section "__TEXT,__StaticInit,regular,pure_instructions" {
  store volatile i32 1, ptr @started, align 4
  %status = call i32 @__cxa_atexit(ptr @finish, ptr @tentative, ptr @__dso_handle)
  ret void
}

define linkonce_odr hidden cxx_fast_tlscc noundef ptr @_ZTW7counter() #0 {
  %address = call align 4 ptr @llvm.threadlocal.address.p0(ptr align 4 @counter)
  ret ptr %address
}

define signext i8 @fill(ptr noundef %buffer, i64 noundef %size) #0 {
  call void @llvm.memset.p0.i64(ptr %buffer, i8 -7, i64 %size, i1 true)
  %first = load volatile i8, ptr %buffer, align 1
  ret i8 %first
}

; Both frames span many pages, so they are probed.
define i32 @large_frames(i64 noundef %size) #0 {
  %fixed = alloca [100000 x i8], align 1
  %variable = alloca i8, i64 %size, align 16
  %a = call signext i8 @fill(ptr noundef %fixed, i64 noundef 100000)
  %b = call signext i8 @fill(ptr noundef %variable, i64 noundef %size)
  %sum = add i8 %a, %b
  %wide = sext i8 %sum to i32
  ret i32 %wide
}

define i32 @main() #0 {
  %started = load volatile i32, ptr @started, align 4
  %address = call cxx_fast_tlscc ptr @_ZTW7counter()
  %counter = load volatile i32, ptr %address, align 4
  %frames = call i32 @large_frames(i64 noundef 70000)
  %length = call i64 @"\01_strlen"(ptr noundef @log_format)
  %short = trunc i64 %length to i32
  %available = icmp ne ptr @only_in_a_later_macos, null
  %flag = zext i1 %available to i32
  %printed = call i32 (ptr, ...) @printf(ptr noundef @.str, i32 %started, i32 %counter, i32 %frames, i32 %short, i32 %flag)
  ret i32 0
}

declare ptr @llvm.threadlocal.address.p0(ptr)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)

!llvm.module.flags = !{!0, !1, !2, !3, !4, !5, !6, !7, !8}
!llvm.linker.options = !{!9}
!llvm.ident = !{!10}

!0 = !{i32 2, !"SDK Version", [2 x i32] [i32 15, i32 2]}
!1 = !{i32 1, !"wchar_size", i32 4}
!2 = !{i32 8, !"PIC Level", i32 2}
!3 = !{i32 7, !"uwtable", i32 1}
!4 = !{i32 7, !"frame-pointer", i32 1}
!5 = !{i32 8, !"branch-target-enforcement", i32 0}
!6 = !{i32 8, !"sign-return-address", i32 0}
!7 = !{i32 8, !"sign-return-address-all", i32 0}
!8 = !{i32 8, !"sign-return-address-with-bkey", i32 0}
!9 = !{!"-lc++"}
!10 = !{!"Apple clang version 16.0.0"}
