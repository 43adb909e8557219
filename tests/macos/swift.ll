; The forms that swiftc writes, in a program that needs no Swift runtime. The tests append each
; architecture's attributes, as group #0.

%swift.async_func_pointer = type <{ i32, i32 }>

@".str.19.format" = private unnamed_addr constant [21 x i8] c"%ld %ld %ld %ld %ld\0A\00"
@result = hidden global i64 0, align 8

; Metadata is made of 32-bit relative pointers. One to another image goes through a "got." constant.
@got.labs = private unnamed_addr constant ptr @labs
@"symbolic _____ 4main5PointV" = linkonce_odr hidden constant <{ i8, i32, i8 }> <{ i8 2, i32 trunc (i64 sub (i64 ptrtoint (ptr @got.labs to i64), i64 ptrtoint (ptr getelementptr inbounds (<{ i8, i32, i8 }>, ptr @"symbolic _____ 4main5PointV", i32 0, i32 1) to i64)) to i32), i8 0 }>, section "__TEXT,__swift5_typeref, regular", no_sanitize_address, align 2
@field_name = private constant [2 x i8] c"x\00", section "__TEXT,__swift5_reflstr, regular", no_sanitize_address
@"$s4main5PointVMF" = internal constant { i32 } { i32 trunc (i64 sub (i64 ptrtoint (ptr @field_name to i64), i64 ptrtoint (ptr @"$s4main5PointVMF" to i64)) to i32) }, section "__TEXT,__swift5_fieldmd, regular", no_sanitize_address, align 4
@"$s4main5PointVMn" = hidden constant <{ i32, i32 }> <{ i32 81, i32 trunc (i64 sub (i64 ptrtoint (ptr @"$s4main5PointVMF" to i64), i64 ptrtoint (ptr getelementptr inbounds (<{ i32, i32 }>, ptr @"$s4main5PointVMn", i32 0, i32 1) to i64)) to i32) }>, section "__TEXT,__constg_swiftt", align 4
@"$s4main5PointVMf" = internal constant <{ ptr, i64, ptr }> <{ ptr null, i64 512, ptr @"$s4main5PointVMn" }>, align 8
@"$s4main5PointVHn" = private constant { i32 } { i32 trunc (i64 sub (i64 ptrtoint (ptr @"$s4main5PointVMn" to i64), i64 ptrtoint (ptr @"$s4main5PointVHn" to i64)) to i32) }, section "__TEXT, __swift5_types, regular", no_sanitize_address, align 4
@"\01l_entry_point" = private constant { i32, i32 } { i32 trunc (i64 sub (i64 ptrtoint (ptr @main to i64), i64 ptrtoint (ptr @"\01l_entry_point" to i64)) to i32), i32 0 }, section "__TEXT, __swift5_entry, regular, no_dead_strip", align 4
@"$s4main4workyyYaFTu" = hidden global %swift.async_func_pointer <{ i32 trunc (i64 sub (i64 ptrtoint (ptr @"$s4main4workyyYaF" to i64), i64 ptrtoint (ptr @"$s4main4workyyYaFTu" to i64)) to i32), i32 16 }>, align 8
@"_swift_FORCE_LOAD_$_swiftDarwin_$_main" = weak_odr hidden constant ptr @"_swift_FORCE_LOAD_$_swiftDarwin"
@__swift_reflection_version = linkonce_odr hidden constant i16 3
@llvm.used = appending global [5 x ptr] [ptr @"\01l_entry_point", ptr @"$s4main5PointVHn", ptr @"$s4main5PointVMF", ptr @__swift_reflection_version, ptr @"_swift_FORCE_LOAD_$_swiftDarwin_$_main"], section "llvm.metadata"

@"$s4main5PointVN" = hidden alias i64, getelementptr inbounds (<{ ptr, i64, ptr }>, ptr @"$s4main5PointVMf", i32 0, i32 1)

declare extern_weak void @"_swift_FORCE_LOAD_$_swiftDarwin"()
declare i64 @labs(i64)
declare i32 @printf(ptr, ...)
declare ptr @llvm.swift.async.context.addr()
declare { i64, i1 } @llvm.sadd.with.overflow.i64(i64, i64)
declare void @llvm.trap()

; A method that throws, and gives its result in several registers.
define hidden swiftcc { i64, i64, i64, i8 } @"$s4main5PointV4moveyS2iKF"(i64 %step, ptr swiftself %self, ptr noalias swifterror dereferenceable(8) %error) #0 {
  %x = load i64, ptr %self, align 8
  %checked = call { i64, i1 } @llvm.sadd.with.overflow.i64(i64 %x, i64 %step)
  %overflows = extractvalue { i64, i1 } %checked, 1
  br i1 %overflows, label %trap, label %throw

throw:
  %sum = extractvalue { i64, i1 } %checked, 0
  store ptr inttoptr (i64 9 to ptr), ptr %error, align 8
  %all = insertvalue { i64, i64, i64, i8 } zeroinitializer, i64 %sum, 2
  ret { i64, i64, i64, i8 } %all

trap:
  call void asm sideeffect "", "n"(i32 0)
  call void @llvm.trap()
  unreachable
}

; An async function, after its coroutine has been split.
define hidden swifttailcc void @"$s4main4workyyYaF"(ptr swiftasync %context) #0 {
  %slot = call ptr @llvm.swift.async.context.addr()
  %saved = load volatile ptr, ptr %slot, align 8
  musttail call swifttailcc void @"$s4main4workyyYaFTY0_"(ptr swiftasync %saved)
  ret void
}

define internal swifttailcc void @"$s4main4workyyYaFTY0_"(ptr swiftasync %context) #0 {
  %value = load i64, ptr %context, align 8
  store i64 %value, ptr @result, align 8
  ret void
}

define linkonce_odr hidden preserve_mostcc ptr @follow(ptr %field) #0 {
  %offset = load volatile i32, ptr %field, align 1
  %target = getelementptr i8, ptr %field, i32 %offset
  ret ptr %target
}

define i32 @main() #0 {
  %error = alloca swifterror ptr, align 8
  %point = alloca i64, align 8
  store ptr null, ptr %error, align 8
  store i64 40, ptr %point, align 8
  %all = call swiftcc { i64, i64, i64, i8 } @"$s4main5PointV4moveyS2iKF"(i64 2, ptr swiftself %point, ptr noalias swifterror dereferenceable(8) %error)
  %moved = extractvalue { i64, i64, i64, i8 } %all, 2
  %thrown = load ptr, ptr %error, align 8

  %work = call preserve_mostcc ptr @follow(ptr @"$s4main4workyyYaFTu")
  call swifttailcc void %work(ptr swiftasync %point)
  %awaited = load i64, ptr @result, align 8

  %got = call preserve_mostcc ptr @follow(ptr getelementptr (i8, ptr @"symbolic _____ 4main5PointV", i64 1))
  %imported = load ptr, ptr %got, align 8
  %absolute = call i64 %imported(i64 -3)

  %kind = load volatile i64, ptr @"$s4main5PointVN", align 8
  %printed = call i32 (ptr, ...) @printf(ptr @".str.19.format", i64 %moved, ptr %thrown, i64 %awaited, i64 %absolute, i64 %kind)
  ret i32 0
}

!llvm.module.flags = !{!0, !1, !2, !3, !4, !5, !6, !7, !8, !9, !10, !11, !12, !13, !14}
!swift.module.flags = !{!15}
!llvm.linker.options = !{!16, !17}
!llvm.asan.globals = !{!18}

!0 = !{i32 2, !"SDK Version", [2 x i32] [i32 15, i32 2]}
!1 = !{i32 1, !"Objective-C Version", i32 2}
!2 = !{i32 1, !"Objective-C Image Info Version", i32 0}
!3 = !{i32 1, !"Objective-C Image Info Section", !"__DATA,__objc_imageinfo,regular,no_dead_strip"}
!4 = !{i32 4, !"Objective-C Garbage Collection", i32 100665088}
!5 = !{i32 1, !"Objective-C Class Properties", i32 64}
!6 = !{i32 1, !"Objective-C Enforce ClassRO Pointer Signing", i8 0}
!7 = !{i32 1, !"wchar_size", i32 4}
!8 = !{i32 8, !"PIC Level", i32 2}
!9 = !{i32 7, !"uwtable", i32 1}
!10 = !{i32 7, !"frame-pointer", i32 1}
!11 = !{i32 1, !"Swift Version", i32 7}
!12 = !{i32 7, !"Dwarf Version", i32 4}
!13 = !{i32 2, !"Debug Info Version", i32 3}
!14 = !{i32 4, !"Virtual Function Elim", i32 0}
!15 = !{!"standard-library", i1 false}
!16 = !{!"-lswiftCore"}
!17 = !{!"-framework", !"Foundation"}
!18 = !{ptr @"$s4main5PointVMF", null, null, i1 false, i1 true}
