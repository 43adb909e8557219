; ModuleID = 'neutral_half_arith.c'
source_filename = "neutral_half_arith.c"

@x = global half 0xH3D00, align 2
@y = global half 0xH3555, align 2
@n = global i32 -2049, align 4
@big = global i64 40001, align 8
@va = local_unnamed_addr global <8 x half> zeroinitializer, align 16
@vb = local_unnamed_addr global <8 x half> zeroinitializer, align 16
@vc = local_unnamed_addr global <8 x half> zeroinitializer, align 16
@.str = private unnamed_addr constant [21 x i8] c"%04x %04x %04x %04x\0A\00", align 1
@.str.1 = private unnamed_addr constant [20 x i8] c"%04x %04x %d %d %d\0A\00", align 1
@.str.2 = private unnamed_addr constant [23 x i8] c"sqrt %04x horner %04x\0A\00", align 1
@.str.3 = private unnamed_addr constant [20 x i8] c"saturated sum %04x\0A\00", align 1
@.str.4 = private unnamed_addr constant [7 x i8] c"%04x%c\00", align 1

define noundef half @horner(half noundef %0, half noundef %1, half noundef %2, half noundef %3) local_unnamed_addr #0 {
  %5 = fmul half %0, %3
  %6 = fadd half %2, %5
  %7 = fmul half %0, %6
  %8 = fadd half %1, %7
  ret half %8
}

define void @vec() local_unnamed_addr #1 {
  %1 = load <8 x half>, ptr @va, align 16
  %2 = load <8 x half>, ptr @vb, align 16
  %3 = fmul <8 x half> %1, %2
  %4 = fsub <8 x half> %3, %1
  %5 = fdiv <8 x half> %4, %2
  store <8 x half> %5, ptr @vc, align 16
  ret void
}

define noundef i32 @main() local_unnamed_addr #2 {
  %1 = load volatile half, ptr @x, align 2
  %2 = load volatile half, ptr @y, align 2
  %3 = fadd half %1, %2
  %4 = bitcast half %3 to i16
  %5 = zext i16 %4 to i32
  %6 = load volatile half, ptr @x, align 2
  %7 = load volatile half, ptr @y, align 2
  %8 = fsub half %6, %7
  %9 = bitcast half %8 to i16
  %10 = zext i16 %9 to i32
  %11 = load volatile half, ptr @x, align 2
  %12 = load volatile half, ptr @y, align 2
  %13 = fmul half %11, %12
  %14 = bitcast half %13 to i16
  %15 = zext i16 %14 to i32
  %16 = load volatile half, ptr @x, align 2
  %17 = load volatile half, ptr @y, align 2
  %18 = fdiv half %16, %17
  %19 = bitcast half %18 to i16
  %20 = zext i16 %19 to i32
  %21 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str, i32 noundef %5, i32 noundef %10, i32 noundef %15, i32 noundef %20)
  %22 = load volatile i32, ptr @n, align 4
  %23 = sitofp i32 %22 to half
  %24 = bitcast half %23 to i16
  %25 = zext i16 %24 to i32
  %26 = load volatile i64, ptr @big, align 8
  %27 = uitofp i64 %26 to half
  %28 = bitcast half %27 to i16
  %29 = zext nneg i16 %28 to i32
  %30 = load volatile half, ptr @x, align 2
  %31 = fmul half %30, 0xH5640
  %32 = fptosi half %31 to i32
  %33 = load volatile half, ptr @x, align 2
  %34 = load volatile half, ptr @y, align 2
  %35 = fcmp olt half %33, %34
  %36 = zext i1 %35 to i32
  %37 = load volatile half, ptr @x, align 2
  %38 = load volatile half, ptr @y, align 2
  %39 = fcmp oge half %37, %38
  %40 = zext i1 %39 to i32
  %41 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.1, i32 noundef %25, i32 noundef %29, i32 noundef %32, i32 noundef %36, i32 noundef %40)
  %42 = load volatile half, ptr @x, align 2
  %43 = tail call half @llvm.sqrt.f16(half %42)
  %44 = bitcast half %43 to i16
  %45 = zext i16 %44 to i32
  %46 = load volatile half, ptr @x, align 2
  %47 = load volatile half, ptr @y, align 2
  %48 = tail call half @horner(half noundef %46, half noundef %47, half noundef 0xH4000, half noundef 0xHC200)
  %49 = bitcast half %48 to i16
  %50 = zext i16 %49 to i32
  %51 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.2, i32 noundef %45, i32 noundef %50)
  br label %58

52:                                               ; preds = %58
  %53 = bitcast half %62 to i16
  %54 = zext i16 %53 to i32
  %55 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.3, i32 noundef %54)
  %56 = load <8 x half>, ptr @va, align 16
  %57 = load <8 x half>, ptr @vb, align 16
  br label %66

58:                                               ; preds = %0, %58
  %59 = phi half [ 0xH0000, %0 ], [ %62, %58 ]
  %60 = phi i32 [ 0, %0 ], [ %63, %58 ]
  %61 = load volatile half, ptr @x, align 2
  %62 = fadd half %59, %61
  %63 = add nuw nsw i32 %60, 1
  %64 = icmp eq i32 %63, 3000
  br i1 %64, label %52, label %58

65:                                               ; preds = %66
  store <8 x half> %74, ptr @va, align 16
  store <8 x half> %78, ptr @vb, align 16
  tail call void @vec()
  br label %81

66:                                               ; preds = %52, %66
  %67 = phi i32 [ 0, %52 ], [ %71, %66 ]
  %68 = phi <8 x half> [ %56, %52 ], [ %74, %66 ]
  %69 = phi <8 x half> [ %57, %52 ], [ %78, %66 ]
  %70 = load volatile half, ptr @x, align 2
  %71 = add nuw nsw i32 %67, 1
  %72 = uitofp nneg i32 %71 to half
  %73 = fmul half %70, %72
  %74 = insertelement <8 x half> %68, half %73, i32 %67
  %75 = load volatile half, ptr @y, align 2
  %76 = uitofp nneg i32 %67 to half
  %77 = fadd half %75, %76
  %78 = insertelement <8 x half> %69, half %77, i32 %67
  %79 = icmp eq i32 %71, 8
  br i1 %79, label %65, label %66

80:                                               ; preds = %81
  ret i32 0

81:                                               ; preds = %65, %81
  %82 = phi i32 [ 0, %65 ], [ %89, %81 ]
  %83 = load <8 x i16>, ptr @vc, align 16
  %84 = extractelement <8 x i16> %83, i32 %82
  %85 = zext i16 %84 to i32
  %86 = icmp eq i32 %82, 7
  %87 = select i1 %86, i32 10, i32 32
  %88 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.4, i32 noundef %85, i32 noundef %87)
  %89 = add nuw nsw i32 %82, 1
  %90 = icmp eq i32 %89, 8
  br i1 %90, label %80, label %81
}

declare noundef i32 @printf(ptr noundef readonly nocapture, ...) local_unnamed_addr #3

declare half @llvm.sqrt.f16(half) #4

attributes #0 = { mustprogress nofree noinline norecurse nosync nounwind willreturn memory(none) }
attributes #1 = { mustprogress nofree noinline norecurse nosync nounwind willreturn memory(readwrite, argmem: none, inaccessiblemem: none) }
attributes #2 = { nofree nounwind }
attributes #3 = { nofree nounwind }
attributes #4 = { mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none) }
