; ModuleID = 'neutral_frames_globals.c'
source_filename = "neutral_frames_globals.c"

@page = global [3 x i32] [i32 1, i32 2, i32 3], align 4096
@ropage = constant [2 x i32] [i32 7, i32 8], align 4096
@len = global i32 70000, align 4
@.str = private unnamed_addr constant [21 x i8] c"frame %llu dyn %llu\0A\00", align 1
@.str.1 = private unnamed_addr constant [24 x i8] c"misaligned by %d %d %d\0A\00", align 1
@zpage = global [10 x i8] zeroinitializer, align 4096
@huge = global [100663296 x i8] zeroinitializer, align 16
@.str.2 = private unnamed_addr constant [26 x i8] c"nonzero %u last %d %u %u\0A\00", align 1
@sink = global ptr null, align 8

define i64 @frame(i32 noundef %0) local_unnamed_addr #0 {
  %2 = alloca [100000 x i32], align 16
  call void @llvm.lifetime.start.p0(i64 -1, ptr nonnull %2) #5
  br label %3

3:                                                ; preds = %1, %3
  %4 = phi i64 [ 0, %1 ], [ %8, %3 ]
  %5 = getelementptr inbounds i32, ptr %2, i64 %4
  %6 = trunc i64 %4 to i32
  %7 = mul i32 %0, %6
  store volatile i32 %7, ptr %5, align 4
  %8 = add nuw nsw i64 %4, 1
  %9 = icmp eq i64 %8, 100000
  br i1 %9, label %11, label %3

10:                                               ; preds = %11
  call void @llvm.lifetime.end.p0(i64 -1, ptr nonnull %2) #5
  ret i64 %17

11:                                               ; preds = %3, %11
  %12 = phi i64 [ %18, %11 ], [ 0, %3 ]
  %13 = phi i64 [ %17, %11 ], [ 0, %3 ]
  %14 = getelementptr inbounds i32, ptr %2, i64 %12
  %15 = load volatile i32, ptr %14, align 4
  %16 = zext i32 %15 to i64
  %17 = add i64 %13, %16
  %18 = add nuw nsw i64 %12, 997
  %19 = icmp ult i64 %12, 99003
  br i1 %19, label %11, label %10
}

declare void @llvm.lifetime.start.p0(i64 immarg, ptr nocapture) #1

declare void @llvm.lifetime.end.p0(i64 immarg, ptr nocapture) #1

define range(i64 0, 766) i64 @dyn(i32 noundef %0) local_unnamed_addr #2 {
  %2 = alloca [4 x i8], align 256
  %3 = zext i32 %0 to i64
  %4 = alloca i8, i64 %3, align 16
  call void @llvm.lifetime.start.p0(i64 -1, ptr nonnull %2) #5
  %5 = icmp sgt i32 %0, 0
  br i1 %5, label %6, label %8

6:                                                ; preds = %1
  %7 = zext nneg i32 %0 to i64
  br label %22

8:                                                ; preds = %22, %1
  %9 = sext i32 %0 to i64
  %10 = getelementptr i8, ptr %4, i64 %9
  %11 = getelementptr i8, ptr %10, i64 -1
  %12 = load volatile i8, ptr %11, align 1
  %13 = zext i8 %12 to i64
  %14 = getelementptr inbounds i8, ptr %4, i64 1
  %15 = load volatile i8, ptr %14, align 1
  %16 = zext i8 %15 to i64
  %17 = add nuw nsw i64 %16, %13
  store volatile ptr %2, ptr @sink, align 8
  %18 = load volatile ptr, ptr @sink, align 8
  %19 = ptrtoint ptr %18 to i64
  %20 = and i64 %19, 255
  %21 = add nuw nsw i64 %17, %20
  call void @llvm.lifetime.end.p0(i64 -1, ptr nonnull %2) #5
  ret i64 %21

22:                                               ; preds = %6, %22
  %23 = phi i64 [ 0, %6 ], [ %26, %22 ]
  %24 = trunc i64 %23 to i8
  %25 = getelementptr inbounds i8, ptr %4, i64 %23
  store volatile i8 %24, ptr %25, align 1
  %26 = add nuw nsw i64 %23, 1
  %27 = icmp eq i64 %26, %7
  br i1 %27, label %8, label %22
}

define noundef i32 @main() local_unnamed_addr #3 {
  %1 = load volatile i32, ptr @len, align 4
  %2 = tail call i64 @frame(i32 noundef %1)
  %3 = load volatile i32, ptr @len, align 4
  %4 = tail call i64 @dyn(i32 noundef %3)
  %5 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str, i64 noundef %2, i64 noundef %4)
  store volatile ptr @page, ptr @sink, align 8
  %6 = load volatile ptr, ptr @sink, align 8
  %7 = ptrtoint ptr %6 to i64
  %8 = trunc i64 %7 to i32
  %9 = and i32 %8, 4095
  store volatile ptr @ropage, ptr @sink, align 8
  %10 = load volatile ptr, ptr @sink, align 8
  %11 = ptrtoint ptr %10 to i64
  %12 = trunc i64 %11 to i32
  %13 = and i32 %12, 4095
  store volatile ptr @zpage, ptr @sink, align 8
  %14 = load volatile ptr, ptr @sink, align 8
  %15 = ptrtoint ptr %14 to i64
  %16 = trunc i64 %15 to i32
  %17 = and i32 %16, 4095
  %18 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.1, i32 noundef %9, i32 noundef %13, i32 noundef %17)
  br label %29

19:                                               ; preds = %29
  store volatile i8 9, ptr getelementptr inbounds (i8, ptr @huge, i64 100663295), align 1
  %20 = load volatile i8, ptr getelementptr inbounds (i8, ptr @huge, i64 100663295), align 1
  %21 = zext i8 %20 to i32
  %22 = load i32, ptr getelementptr inbounds (i8, ptr @page, i64 8), align 8
  %23 = load volatile i32, ptr @len, align 4
  %24 = and i32 %23, 1
  %25 = zext nneg i32 %24 to i64
  %26 = getelementptr inbounds i32, ptr @ropage, i64 %25
  %27 = load i32, ptr %26, align 4
  %28 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.2, i32 noundef %35, i32 noundef %21, i32 noundef %22, i32 noundef %27)
  ret i32 0

29:                                               ; preds = %0, %29
  %30 = phi i64 [ 0, %0 ], [ %36, %29 ]
  %31 = phi i32 [ 0, %0 ], [ %35, %29 ]
  %32 = getelementptr inbounds i8, ptr @huge, i64 %30
  %33 = load volatile i8, ptr %32, align 1
  %34 = zext i8 %33 to i32
  %35 = add i32 %31, %34
  %36 = add nuw nsw i64 %30, 65521
  %37 = icmp ult i64 %30, 100597775
  br i1 %37, label %29, label %19
}

declare noundef i32 @printf(ptr noundef readonly nocapture, ...) local_unnamed_addr #4

attributes #0 = { nofree noinline norecurse nounwind memory(inaccessiblemem: readwrite) }
attributes #1 = { mustprogress nocallback nofree nosync nounwind willreturn memory(argmem: readwrite) }
attributes #2 = { nofree noinline norecurse nounwind memory(readwrite, argmem: none) }
attributes #3 = { nofree nounwind }
attributes #4 = { nofree nounwind }
attributes #5 = { nounwind }
