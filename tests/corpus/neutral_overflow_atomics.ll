; ModuleID = 'neutral_overflow_atomics.c'
source_filename = "neutral_overflow_atomics.c"

@a = global i32 2147483647, align 4
@l = global i64 -9223372036854775807, align 8
@w = global i128 1180591620717411303424, align 16
@a8 = global i8 -6, align 1
@a16 = global i16 1, align 2
@a32 = global i32 61680, align 4
@a64 = global i64 -5, align 8
@af = global float 1.000000e+00, align 4
@.str = private unnamed_addr constant [12 x i8] c"sadd %d %d\0A\00", align 1
@.str.1 = private unnamed_addr constant [14 x i8] c"ssub %d %lld\0A\00", align 1
@.str.2 = private unnamed_addr constant [14 x i8] c"umul %d %llu\0A\00", align 1
@.str.3 = private unnamed_addr constant [12 x i8] c"smul128 %d\0A\00", align 1
@.str.4 = private unnamed_addr constant [19 x i8] c"%s %016llx%016llx\0A\00", align 1
@.str.5 = private unnamed_addr constant [2 x i8] c"=\00", align 1
@.str.6 = private unnamed_addr constant [8 x i8] c"sat %d\0A\00", align 1
@.str.7 = private unnamed_addr constant [4 x i8] c"%d\0A\00", align 1
@.str.8 = private unnamed_addr constant [4 x i8] c"%x\0A\00", align 1
@.str.9 = private unnamed_addr constant [6 x i8] c"%lld\0A\00", align 1
@.str.10 = private unnamed_addr constant [13 x i8] c"cas %d %lld\0A\00", align 1
@.str.11 = private unnamed_addr constant [8 x i8] c"cas %d\0A\00", align 1
@.str.12 = private unnamed_addr constant [20 x i8] c"%d %d %x %lld %08x\0A\00", align 1

define noundef i32 @main() local_unnamed_addr #0 {
  %1 = load volatile i32, ptr @a, align 4
  %2 = tail call { i32, i1 } @llvm.sadd.with.overflow.i32(i32 %1, i32 1)
  %3 = extractvalue { i32, i1 } %2, 1
  %4 = extractvalue { i32, i1 } %2, 0
  %5 = zext i1 %3 to i32
  %6 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str, i32 noundef %5, i32 noundef %4)
  %7 = load volatile i64, ptr @l, align 8
  %8 = tail call { i64, i1 } @llvm.sadd.with.overflow.i64(i64 %7, i64 -2)
  %9 = extractvalue { i64, i1 } %8, 1
  %10 = extractvalue { i64, i1 } %8, 0
  %11 = zext i1 %9 to i32
  %12 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.1, i32 noundef %11, i64 noundef %10)
  %13 = load volatile i64, ptr @l, align 8
  %14 = tail call { i64, i1 } @llvm.umul.with.overflow.i64(i64 %13, i64 3)
  %15 = extractvalue { i64, i1 } %14, 1
  %16 = extractvalue { i64, i1 } %14, 0
  %17 = zext i1 %15 to i32
  %18 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.2, i32 noundef %17, i64 noundef %16)
  %19 = load volatile i128, ptr @w, align 16
  %20 = load volatile i128, ptr @w, align 16
  %21 = tail call { i128, i1 } @llvm.smul.with.overflow.i128(i128 %19, i128 %20)
  %22 = extractvalue { i128, i1 } %21, 1
  %23 = zext i1 %22 to i32
  %24 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.3, i32 noundef %23)
  %25 = load volatile i128, ptr @w, align 16
  %26 = load volatile i32, ptr @a, align 4
  %27 = sub nsw i32 0, %26
  %28 = sext i32 %27 to i128
  %29 = tail call { i128, i1 } @llvm.smul.with.overflow.i128(i128 %25, i128 %28)
  %30 = extractvalue { i128, i1 } %29, 1
  %31 = extractvalue { i128, i1 } %29, 0
  %32 = zext i1 %30 to i32
  %33 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.3, i32 noundef %32)
  %34 = lshr i128 %31, 64
  %35 = trunc nuw i128 %34 to i64
  %36 = trunc i128 %31 to i64
  %37 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.4, ptr noundef nonnull @.str.5, i64 noundef %35, i64 noundef %36)
  %38 = load volatile i32, ptr @a, align 4
  %39 = tail call i32 @llvm.sadd.sat.i32(i32 %38, i32 5)
  %40 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.6, i32 noundef %39)
  %41 = atomicrmw add ptr @a8, i8 10 seq_cst, align 1
  %42 = zext i8 %41 to i32
  %43 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.7, i32 noundef %42)
  %44 = atomicrmw xchg ptr @a16, i16 513 acq_rel, align 2
  %45 = zext i16 %44 to i32
  %46 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.7, i32 noundef %45)
  %47 = atomicrmw nand ptr @a32, i32 255 monotonic, align 4
  %48 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.8, i32 noundef %47)
  %49 = atomicrmw max ptr @a64, i64 7 acquire, align 8
  %50 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.9, i64 noundef %49)
  %51 = cmpxchg ptr @a64, i64 6, i64 9 seq_cst seq_cst, align 8
  %52 = extractvalue { i64, i1 } %51, 1
  %53 = extractvalue { i64, i1 } %51, 0
  %54 = zext i1 %52 to i32
  %55 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.10, i32 noundef %54, i64 noundef %53)
  %56 = cmpxchg ptr @a64, i64 %53, i64 9 seq_cst seq_cst, align 8
  %57 = extractvalue { i64, i1 } %56, 1
  %58 = zext i1 %57 to i32
  %59 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.11, i32 noundef %58)
  %60 = atomicrmw fadd ptr @af, float 5.000000e-01 seq_cst, align 4
  fence seq_cst
  %61 = load i8, ptr @a8, align 1
  %62 = zext i8 %61 to i32
  %63 = load i16, ptr @a16, align 2
  %64 = zext i16 %63 to i32
  %65 = load i32, ptr @a32, align 4
  %66 = load i64, ptr @a64, align 8
  %67 = load i32, ptr @af, align 4
  %68 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.12, i32 noundef %62, i32 noundef %64, i32 noundef %65, i64 noundef %66, i32 noundef %67)
  ret i32 0
}

declare { i32, i1 } @llvm.sadd.with.overflow.i32(i32, i32) #1

declare noundef i32 @printf(ptr noundef readonly nocapture, ...) local_unnamed_addr #2

declare { i64, i1 } @llvm.umul.with.overflow.i64(i64, i64) #1

declare { i128, i1 } @llvm.smul.with.overflow.i128(i128, i128) #1

declare i32 @llvm.sadd.sat.i32(i32, i32) #1

declare { i64, i1 } @llvm.sadd.with.overflow.i64(i64, i64) #3

attributes #0 = { nofree nounwind }
attributes #1 = { mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #2 = { nofree nounwind }
attributes #3 = { nocallback nofree nosync nounwind speculatable willreturn memory(none) }
