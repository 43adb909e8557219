; ModuleID = 'neutral_powi_frem_fp128.c'
source_filename = "neutral_powi_frem_fp128.c"

@b = global double 1.500000e+00, align 8
@m = global double 1.000000e+17, align 8
@bf = global float -2.000000e+00, align 4
@e = global [4 x i32] [i32 0, i32 1, i32 7, i32 13], align 16
@neg = global i32 -9, align 4
@one = global fp128 0xL00000000000000003FFF000000000000, align 16
@three = global fp128 0xL00000000000000004000800000000000, align 16
@n = global i64 -9007199254740993, align 8
@.str = private unnamed_addr constant [19 x i8] c"powi %016llx %08x\0A\00", align 1
@.str.1 = private unnamed_addr constant [12 x i8] c"powi- %08x\0A\00", align 1
@.str.2 = private unnamed_addr constant [19 x i8] c"frem %016llx %08x\0A\00", align 1
@.str.3 = private unnamed_addr constant [19 x i8] c"%s %016llx%016llx\0A\00", align 1
@.str.4 = private unnamed_addr constant [4 x i8] c"1/3\00", align 1
@.str.5 = private unnamed_addr constant [4 x i8] c"mul\00", align 1
@.str.6 = private unnamed_addr constant [4 x i8] c"add\00", align 1
@.str.7 = private unnamed_addr constant [4 x i8] c"sub\00", align 1
@.str.8 = private unnamed_addr constant [4 x i8] c"i64\00", align 1
@.str.9 = private unnamed_addr constant [25 x i8] c"%016llx %08x %lld %d %d\0A\00", align 1

define noundef i32 @main() local_unnamed_addr #0 {
  br label %71

1:                                                ; preds = %71
  %2 = load volatile float, ptr @bf, align 4
  %3 = load volatile i32, ptr @neg, align 4
  %4 = tail call float @llvm.powi.f32.i32(float %2, i32 %3)
  %5 = bitcast float %4 to i32
  %6 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.1, i32 noundef %5)
  %7 = load volatile double, ptr @m, align 8
  %8 = load volatile double, ptr @b, align 8
  %9 = fmul double %8, 4.700000e+00
  %10 = frem double %7, %9
  %11 = bitcast double %10 to i64
  %12 = load volatile float, ptr @bf, align 4
  %13 = fmul float %12, 1.002500e+02
  %14 = frem float %13, 7.000000e+00
  %15 = bitcast float %14 to i32
  %16 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.2, i64 noundef %11, i32 noundef %15)
  %17 = load volatile fp128, ptr @one, align 16
  %18 = load volatile fp128, ptr @three, align 16
  %19 = fdiv fp128 %17, %18
  %20 = bitcast fp128 %19 to i128
  %21 = lshr i128 %20, 64
  %22 = trunc nuw i128 %21 to i64
  %23 = trunc i128 %20 to i64
  %24 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.3, ptr noundef nonnull @.str.4, i64 noundef %22, i64 noundef %23)
  %25 = fmul fp128 %19, %19
  %26 = bitcast fp128 %25 to i128
  %27 = lshr i128 %26, 64
  %28 = trunc nuw i128 %27 to i64
  %29 = trunc i128 %26 to i64
  %30 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.3, ptr noundef nonnull @.str.5, i64 noundef %28, i64 noundef %29)
  %31 = load volatile double, ptr @b, align 8
  %32 = fpext double %31 to fp128
  %33 = fadd fp128 %19, %32
  %34 = bitcast fp128 %33 to i128
  %35 = lshr i128 %34, 64
  %36 = trunc nuw i128 %35 to i64
  %37 = trunc i128 %34 to i64
  %38 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.3, ptr noundef nonnull @.str.6, i64 noundef %36, i64 noundef %37)
  %39 = load volatile float, ptr @bf, align 4
  %40 = fpext float %39 to fp128
  %41 = fsub fp128 %40, %19
  %42 = bitcast fp128 %41 to i128
  %43 = lshr i128 %42, 64
  %44 = trunc nuw i128 %43 to i64
  %45 = trunc i128 %42 to i64
  %46 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.3, ptr noundef nonnull @.str.7, i64 noundef %44, i64 noundef %45)
  %47 = load volatile i64, ptr @n, align 8
  %48 = sitofp i64 %47 to fp128
  %49 = bitcast fp128 %48 to i128
  %50 = lshr i128 %49, 64
  %51 = trunc nuw i128 %50 to i64
  %52 = trunc i128 %49 to i64
  %53 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.3, ptr noundef nonnull @.str.8, i64 noundef %51, i64 noundef %52)
  %54 = fptrunc fp128 %19 to double
  %55 = bitcast double %54 to i64
  %56 = fptrunc fp128 %19 to float
  %57 = bitcast float %56 to i32
  %58 = load volatile i64, ptr @n, align 8
  %59 = sitofp i64 %58 to fp128
  %60 = fmul fp128 %19, %59
  %61 = fptosi fp128 %60 to i64
  %62 = load volatile fp128, ptr @one, align 16
  %63 = fcmp olt fp128 %19, %62
  %64 = zext i1 %63 to i32
  %65 = load volatile fp128, ptr @three, align 16
  %66 = fmul fp128 %19, %65
  %67 = load volatile fp128, ptr @one, align 16
  %68 = fcmp oeq fp128 %66, %67
  %69 = zext i1 %68 to i32
  %70 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.9, i64 noundef %55, i32 noundef %57, i64 noundef %61, i32 noundef %64, i32 noundef %69)
  ret i32 0

71:                                               ; preds = %0, %71
  %72 = phi i64 [ 0, %0 ], [ %83, %71 ]
  %73 = load volatile double, ptr @b, align 8
  %74 = getelementptr inbounds i32, ptr @e, i64 %72
  %75 = load volatile i32, ptr %74, align 4
  %76 = tail call double @llvm.powi.f64.i32(double %73, i32 %75)
  %77 = bitcast double %76 to i64
  %78 = load volatile float, ptr @bf, align 4
  %79 = load volatile i32, ptr %74, align 4
  %80 = tail call float @llvm.powi.f32.i32(float %78, i32 %79)
  %81 = bitcast float %80 to i32
  %82 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str, i64 noundef %77, i32 noundef %81)
  %83 = add nuw nsw i64 %72, 1
  %84 = icmp eq i64 %83, 4
  br i1 %84, label %1, label %71
}

declare noundef i32 @printf(ptr noundef readonly nocapture, ...) local_unnamed_addr #1

declare double @llvm.powi.f64.i32(double, i32) #2

declare float @llvm.powi.f32.i32(float, i32) #2

attributes #0 = { nofree nounwind }
attributes #1 = { nofree nounwind }
attributes #2 = { mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none) }
