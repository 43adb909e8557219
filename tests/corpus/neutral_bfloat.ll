; ModuleID = 'neutral_bfloat.c'
source_filename = "neutral_bfloat.c"

@d = global [12 x double] [double 0.000000e+00, double 1.000000e+00, double 0xC00921FB54442D11, double 0x3FF0100000000000, double 0x3FF0100000000001, double 0x3FF0300000000000, double 0x3FF02FFFFFFFFE3E, double 2.555000e+02, double 3.300000e+38, double 3.400000e+38, double 1.000000e-30, double 6.550400e+04], align 16
@via = global float 0.000000e+00, align 4
@a = global bfloat 0xR0000, align 2
@b = global bfloat 0xR0000, align 2
@.str = private unnamed_addr constant [35 x i8] c"%2d d->b %04x f->b %04x back %08x\0A\00", align 1
@r = global bfloat 0xR0000, align 2
@.str.1 = private unnamed_addr constant [14 x i8] c"step %04x %d\0A\00", align 1

define noundef i32 @main() local_unnamed_addr #0 {
  br label %2

1:                                                ; preds = %2
  store volatile bfloat 0xR3FC0, ptr @a, align 2
  store volatile bfloat 0xR3E9A, ptr @b, align 2
  br label %25

2:                                                ; preds = %0, %2
  %3 = phi i64 [ 0, %0 ], [ %22, %2 ]
  %4 = getelementptr inbounds double, ptr @d, i64 %3
  %5 = load volatile double, ptr %4, align 8
  %6 = fptrunc double %5 to float
  store volatile float %6, ptr @via, align 4
  %7 = load volatile double, ptr %4, align 8
  %8 = fptrunc double %7 to bfloat
  store volatile bfloat %8, ptr @a, align 2
  %9 = load volatile float, ptr @via, align 4
  %10 = fptrunc float %9 to bfloat
  store volatile bfloat %10, ptr @b, align 2
  %11 = load volatile bfloat, ptr @a, align 2
  %12 = bitcast bfloat %11 to i16
  %13 = zext i16 %12 to i32
  %14 = load volatile bfloat, ptr @b, align 2
  %15 = bitcast bfloat %14 to i16
  %16 = zext i16 %15 to i32
  %17 = load volatile bfloat, ptr @a, align 2
  %18 = fpext bfloat %17 to float
  %19 = bitcast float %18 to i32
  %20 = trunc nuw nsw i64 %3 to i32
  %21 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str, i32 noundef %20, i32 noundef %13, i32 noundef %16, i32 noundef %19)
  %22 = add nuw nsw i64 %3, 1
  %23 = icmp eq i64 %22, 12
  br i1 %23, label %1, label %2

24:                                               ; preds = %25
  ret i32 0

25:                                               ; preds = %1, %25
  %26 = phi i32 [ 0, %1 ], [ %44, %25 ]
  %27 = load volatile bfloat, ptr @a, align 2
  %28 = load volatile bfloat, ptr @b, align 2
  %29 = fmul bfloat %27, %28
  store volatile bfloat %29, ptr @r, align 2
  %30 = load volatile bfloat, ptr @r, align 2
  %31 = load volatile bfloat, ptr @a, align 2
  %32 = fadd bfloat %30, %31
  store volatile bfloat %32, ptr @r, align 2
  %33 = load volatile bfloat, ptr @r, align 2
  %34 = load volatile bfloat, ptr @b, align 2
  %35 = fdiv bfloat %33, %34
  store volatile bfloat %35, ptr @a, align 2
  %36 = load volatile bfloat, ptr @a, align 2
  %37 = bitcast bfloat %36 to i16
  %38 = zext i16 %37 to i32
  %39 = load volatile bfloat, ptr @a, align 2
  %40 = load volatile bfloat, ptr @b, align 2
  %41 = fcmp ogt bfloat %39, %40
  %42 = zext i1 %41 to i32
  %43 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.1, i32 noundef %38, i32 noundef %42)
  %44 = add nuw nsw i32 %26, 1
  %45 = icmp eq i32 %44, 6
  br i1 %45, label %24, label %25
}

declare noundef i32 @printf(ptr noundef readonly nocapture, ...) local_unnamed_addr #1

attributes #0 = { nofree nounwind }
attributes #1 = { nofree nounwind }
