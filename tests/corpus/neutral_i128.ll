; ModuleID = 'neutral_i128.c'
source_filename = "neutral_i128.c"

@v = global [5 x i128] [i128 1512366075204170947332355369683137040, i128 -1267650600228229401496703217721, i128 1000000007, i128 -3, i128 18446744073709551617], align 16
@d = global double -1.500000e+30, align 8
@f = global float 0x47EC363CC0000000, align 4
@.str = private unnamed_addr constant [19 x i8] c"%s %016llx%016llx\0A\00", align 1
@.str.1 = private unnamed_addr constant [5 x i8] c"sdiv\00", align 1
@.str.2 = private unnamed_addr constant [5 x i8] c"srem\00", align 1
@.str.3 = private unnamed_addr constant [5 x i8] c"udiv\00", align 1
@.str.4 = private unnamed_addr constant [5 x i8] c"urem\00", align 1
@.str.5 = private unnamed_addr constant [27 x i8] c"%016llx %016llx %08x %08x\0A\00", align 1
@.str.6 = private unnamed_addr constant [5 x i8] c"d->i\00", align 1
@.str.7 = private unnamed_addr constant [5 x i8] c"d->u\00", align 1
@.str.8 = private unnamed_addr constant [5 x i8] c"f->u\00", align 1
@.str.9 = private unnamed_addr constant [5 x i8] c"f->i\00", align 1

define noundef i32 @main() local_unnamed_addr #0 {
  br label %1

1:                                                ; preds = %0, %4
  %2 = phi i64 [ 0, %0 ], [ %5, %4 ]
  %3 = getelementptr inbounds i128, ptr @v, i64 %2
  br label %7

4:                                                ; preds = %7
  %5 = add nuw nsw i64 %2, 1
  %6 = icmp eq i64 %2, 0
  br i1 %6, label %1, label %67

7:                                                ; preds = %1, %7
  %8 = phi i64 [ 2, %1 ], [ %38, %7 ]
  %9 = load volatile i128, ptr %3, align 16
  %10 = getelementptr inbounds i128, ptr @v, i64 %8
  %11 = load volatile i128, ptr %10, align 16
  %12 = sdiv i128 %9, %11
  %13 = lshr i128 %12, 64
  %14 = trunc nuw i128 %13 to i64
  %15 = trunc i128 %12 to i64
  %16 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str, ptr noundef nonnull @.str.1, i64 noundef %14, i64 noundef %15)
  %17 = load volatile i128, ptr %3, align 16
  %18 = load volatile i128, ptr %10, align 16
  %19 = srem i128 %17, %18
  %20 = lshr i128 %19, 64
  %21 = trunc nuw i128 %20 to i64
  %22 = trunc i128 %19 to i64
  %23 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str, ptr noundef nonnull @.str.2, i64 noundef %21, i64 noundef %22)
  %24 = load volatile i128, ptr %3, align 16
  %25 = load volatile i128, ptr %10, align 16
  %26 = udiv i128 %24, %25
  %27 = lshr i128 %26, 64
  %28 = trunc nuw i128 %27 to i64
  %29 = trunc i128 %26 to i64
  %30 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str, ptr noundef nonnull @.str.3, i64 noundef %28, i64 noundef %29)
  %31 = load volatile i128, ptr %3, align 16
  %32 = load volatile i128, ptr %10, align 16
  %33 = urem i128 %31, %32
  %34 = lshr i128 %33, 64
  %35 = trunc nuw i128 %34 to i64
  %36 = trunc i128 %33 to i64
  %37 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str, ptr noundef nonnull @.str.4, i64 noundef %35, i64 noundef %36)
  %38 = add nuw nsw i64 %8, 1
  %39 = icmp eq i64 %38, 5
  br i1 %39, label %4, label %7

40:                                               ; preds = %67
  %41 = load volatile double, ptr @d, align 8
  %42 = fptosi double %41 to i128
  %43 = lshr i128 %42, 64
  %44 = trunc nuw i128 %43 to i64
  %45 = trunc i128 %42 to i64
  %46 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str, ptr noundef nonnull @.str.6, i64 noundef %44, i64 noundef %45)
  %47 = load volatile double, ptr @d, align 8
  %48 = fneg double %47
  %49 = fptoui double %48 to i128
  %50 = lshr i128 %49, 64
  %51 = trunc nuw i128 %50 to i64
  %52 = trunc i128 %49 to i64
  %53 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str, ptr noundef nonnull @.str.7, i64 noundef %51, i64 noundef %52)
  %54 = load volatile float, ptr @f, align 4
  %55 = fptoui float %54 to i128
  %56 = lshr i128 %55, 64
  %57 = trunc nuw i128 %56 to i64
  %58 = trunc i128 %55 to i64
  %59 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str, ptr noundef nonnull @.str.8, i64 noundef %57, i64 noundef %58)
  %60 = load volatile float, ptr @f, align 4
  %61 = fmul float %60, -2.500000e-01
  %62 = fptosi float %61 to i128
  %63 = lshr i128 %62, 64
  %64 = trunc nuw i128 %63 to i64
  %65 = trunc i128 %62 to i64
  %66 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str, ptr noundef nonnull @.str.9, i64 noundef %64, i64 noundef %65)
  ret i32 0

67:                                               ; preds = %4, %67
  %68 = phi i64 [ %83, %67 ], [ 0, %4 ]
  %69 = getelementptr inbounds i128, ptr @v, i64 %68
  %70 = load volatile i128, ptr %69, align 16
  %71 = sitofp i128 %70 to double
  %72 = bitcast double %71 to i64
  %73 = load volatile i128, ptr %69, align 16
  %74 = uitofp i128 %73 to double
  %75 = bitcast double %74 to i64
  %76 = load volatile i128, ptr %69, align 16
  %77 = sitofp i128 %76 to float
  %78 = bitcast float %77 to i32
  %79 = load volatile i128, ptr %69, align 16
  %80 = uitofp i128 %79 to float
  %81 = bitcast float %80 to i32
  %82 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.5, i64 noundef %72, i64 noundef %75, i32 noundef %78, i32 noundef %81)
  %83 = add nuw nsw i64 %68, 1
  %84 = icmp eq i64 %83, 5
  br i1 %84, label %40, label %67
}

declare noundef i32 @printf(ptr noundef readonly nocapture, ...) local_unnamed_addr #1

attributes #0 = { nofree nounwind }
attributes #1 = { nofree nounwind }
