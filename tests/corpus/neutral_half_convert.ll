; ModuleID = 'neutral_half_convert.c'
source_filename = "neutral_half_convert.c"

@d = global [18 x double] [double 0.000000e+00, double -0.000000e+00, double 1.000000e+00, double 1.000000e-01, double -2.500000e+00, double 0x40EEEDFFF0068DB9, double 6.550400e+04, double 0x40EFFDFFF7CED917, double 6.552000e+04, double 1.000000e+09, double 0x3E70000000000000, double 0x3E60000000000000, double 0x3E60000000000001, double 0x3F0FF80000000000, double 0x3FF0020000000000, double 0x3FF0020000000005, double 0x3FF0060000000000, double 0xFFF0000000000000], align 16
@via = global float 0.000000e+00, align 4
@.str = private unnamed_addr constant [25 x i8] c"%2d d->h %04x f->h %04x\0A\00", align 1
@hb = global i16 0, align 2
@.str.1 = private unnamed_addr constant [19 x i8] c"widen all %016llx\0A\00", align 1

define noundef i32 @main() local_unnamed_addr #0 {
  br label %1

1:                                                ; preds = %0, %1
  %2 = phi i64 [ 0, %0 ], [ %16, %1 ]
  %3 = getelementptr inbounds double, ptr @d, i64 %2
  %4 = load volatile double, ptr %3, align 8
  %5 = fptrunc double %4 to float
  store volatile float %5, ptr @via, align 4
  %6 = load volatile double, ptr %3, align 8
  %7 = fptrunc double %6 to half
  %8 = bitcast half %7 to i16
  %9 = zext i16 %8 to i32
  %10 = load volatile float, ptr @via, align 4
  %11 = fptrunc float %10 to half
  %12 = bitcast half %11 to i16
  %13 = zext i16 %12 to i32
  %14 = trunc nuw nsw i64 %2 to i32
  %15 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str, i32 noundef %14, i32 noundef %9, i32 noundef %13)
  %16 = add nuw nsw i64 %2, 1
  %17 = icmp eq i64 %16, 18
  br i1 %17, label %20, label %1

18:                                               ; preds = %40
  %19 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.1, i64 noundef %41)
  ret i32 0

20:                                               ; preds = %1, %40
  %21 = phi i64 [ %41, %40 ], [ 0, %1 ]
  %22 = phi i32 [ %42, %40 ], [ 0, %1 ]
  %23 = and i32 %22, 32767
  %24 = icmp ugt i32 %23, 31744
  br i1 %24, label %40, label %25

25:                                               ; preds = %20
  %26 = trunc nuw i32 %22 to i16
  store volatile i16 %26, ptr @hb, align 2
  %27 = mul i64 %21, 31
  %28 = load volatile i16, ptr @hb, align 2
  %29 = bitcast i16 %28 to half
  %30 = fpext half %29 to float
  %31 = bitcast float %30 to i32
  %32 = zext i32 %31 to i64
  %33 = add i64 %27, %32
  %34 = mul i64 %33, 31
  %35 = load volatile i16, ptr @hb, align 2
  %36 = bitcast i16 %35 to half
  %37 = fpext half %36 to double
  %38 = bitcast double %37 to i64
  %39 = add i64 %34, %38
  br label %40

40:                                               ; preds = %20, %25
  %41 = phi i64 [ %21, %20 ], [ %39, %25 ]
  %42 = add nuw nsw i32 %22, 1
  %43 = icmp eq i32 %42, 65536
  br i1 %43, label %18, label %20
}

declare noundef i32 @printf(ptr noundef readonly nocapture, ...) local_unnamed_addr #1

attributes #0 = { nofree nounwind }
attributes #1 = { nofree nounwind }
