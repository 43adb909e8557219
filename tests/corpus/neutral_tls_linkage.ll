; ModuleID = 'neutral_tls_linkage.c'
source_filename = "neutral_tls_linkage.c"


@t_init = thread_local local_unnamed_addr global i32 41, align 4
@wv = weak local_unnamed_addr global i32 5, align 4
@once = weak_odr local_unnamed_addr global i32 11, align 4
@data = global [2 x i32] [i32 8, i32 9], align 4
@acc = global i32 0, align 4
@t_zero = thread_local local_unnamed_addr global [40 x i64] zeroinitializer, align 16
@com = common local_unnamed_addr global i32 0, align 4
@t_al = internal thread_local global [3 x i8] c"\01\02\03", align 64
@sink = global ptr null, align 8
@.str = private unnamed_addr constant [25 x i8] c"\0A%d %d %llu %d %d %d %d\0A\00", align 1

@fa = alias i32 (i32), ptr @real
@da = alias [2 x i32], ptr @data

define weak i32 @wf(i32 noundef %0) local_unnamed_addr #0 {
  %2 = load i32, ptr @wv, align 4
  %3 = add nsw i32 %2, %0
  ret i32 %3
}

define range(i32 -2147483648, 2147483647) i32 @real(i32 noundef %0) #1 {
  %2 = shl nsw i32 %0, 1
  ret i32 %2
}

define void @op(i32 noundef %0) local_unnamed_addr #2 {
  switch i32 %0, label %34 [
    i32 0, label %2
    i32 1, label %5
    i32 2, label %8
    i32 3, label %10
    i32 4, label %13
    i32 5, label %16
    i32 6, label %19
    i32 7, label %23
    i32 9, label %30
  ]

2:                                                ; preds = %1
  %3 = load volatile i32, ptr @acc, align 4
  %4 = add nsw i32 %3, 3
  store volatile i32 %4, ptr @acc, align 4
  br label %37

5:                                                ; preds = %1
  %6 = load volatile i32, ptr @acc, align 4
  %7 = mul nsw i32 %6, 7
  store volatile i32 %7, ptr @acc, align 4
  br label %37

8:                                                ; preds = %1
  %9 = tail call i32 @putchar(i32 noundef 97)
  br label %37

10:                                               ; preds = %1
  %11 = load volatile i32, ptr @acc, align 4
  %12 = xor i32 %11, 85
  store volatile i32 %12, ptr @acc, align 4
  br label %37

13:                                               ; preds = %1
  %14 = load volatile i32, ptr @acc, align 4
  %15 = tail call i32 @wf(i32 noundef %14)
  store volatile i32 %15, ptr @acc, align 4
  br label %37

16:                                               ; preds = %1
  %17 = load volatile i32, ptr @acc, align 4
  %18 = tail call i32 @fa(i32 noundef %17) #5
  store volatile i32 %18, ptr @acc, align 4
  br label %37

19:                                               ; preds = %1
  %20 = tail call align 4 ptr @llvm.threadlocal.address.p0(ptr align 4 @t_init)
  %21 = load i32, ptr %20, align 4
  %22 = add nsw i32 %21, 1
  store i32 %22, ptr %20, align 4
  br label %37

23:                                               ; preds = %1
  %24 = load volatile i32, ptr @acc, align 4
  %25 = sext i32 %24 to i64
  %26 = tail call align 16 ptr @llvm.threadlocal.address.p0(ptr align 16 @t_zero)
  %27 = getelementptr inbounds i8, ptr %26, i64 312
  %28 = load i64, ptr %27, align 8
  %29 = add i64 %28, %25
  store i64 %29, ptr %27, align 8
  br label %37

30:                                               ; preds = %1
  %31 = load i32, ptr @once, align 4
  %32 = load i32, ptr @com, align 4
  %33 = add nsw i32 %32, %31
  store i32 %33, ptr @com, align 4
  br label %37

34:                                               ; preds = %1
  %35 = load volatile i32, ptr @acc, align 4
  %36 = add nsw i32 %35, -1
  store volatile i32 %36, ptr @acc, align 4
  br label %37

37:                                               ; preds = %34, %30, %23, %19, %16, %13, %10, %8, %5, %2
  ret void
}

declare noundef i32 @putchar(i32 noundef) local_unnamed_addr #3

declare nonnull ptr @llvm.threadlocal.address.p0(ptr nonnull) #4

define noundef i32 @main() local_unnamed_addr #0 {
  br label %21

1:                                                ; preds = %21
  %2 = tail call align 64 ptr @llvm.threadlocal.address.p0(ptr align 64 @t_al)
  store volatile ptr %2, ptr @sink, align 8
  %3 = load i32, ptr getelementptr inbounds (i8, ptr @da, i64 4), align 4
  %4 = add nsw i32 %3, 1
  store i32 %4, ptr getelementptr inbounds (i8, ptr @da, i64 4), align 4
  %5 = load volatile i32, ptr @acc, align 4
  %6 = tail call align 4 ptr @llvm.threadlocal.address.p0(ptr align 4 @t_init)
  %7 = load i32, ptr %6, align 4
  %8 = tail call align 16 ptr @llvm.threadlocal.address.p0(ptr align 16 @t_zero)
  %9 = getelementptr inbounds i8, ptr %8, i64 312
  %10 = load i64, ptr %9, align 8
  %11 = load volatile ptr, ptr @sink, align 8
  %12 = ptrtoint ptr %11 to i64
  %13 = trunc i64 %12 to i32
  %14 = and i32 %13, 63
  %15 = getelementptr inbounds i8, ptr %2, i64 2
  %16 = load i8, ptr %15, align 2
  %17 = zext i8 %16 to i32
  %18 = load i32, ptr @com, align 4
  %19 = load volatile i32, ptr getelementptr inbounds (i8, ptr @data, i64 4), align 4
  %20 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str, i32 noundef %5, i32 noundef %7, i64 noundef %10, i32 noundef %14, i32 noundef %17, i32 noundef %18, i32 noundef %19)
  ret i32 0

21:                                               ; preds = %0, %21
  %22 = phi i32 [ 0, %0 ], [ %25, %21 ]
  %23 = mul nuw nsw i32 %22, 7
  %24 = urem i32 %23, 11
  tail call void @op(i32 noundef %24)
  %25 = add nuw nsw i32 %22, 1
  %26 = icmp eq i32 %25, 40
  br i1 %26, label %1, label %21
}

declare noundef i32 @printf(ptr noundef readonly nocapture, ...) local_unnamed_addr #3

attributes #0 = { nounwind }
attributes #1 = { mustprogress nofree noinline norecurse nosync nounwind willreturn memory(none) }
attributes #2 = { noinline nounwind }
attributes #3 = { nofree nounwind }
attributes #4 = { mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #5 = { nounwind }
