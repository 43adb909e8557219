; ModuleID = "tinygrad/renderer/llvmir.py"
target triple = "unknown-unknown-unknown"
target datalayout = ""

define void @"E_6_4"(half* noalias %".1", float* noalias %".2") "no-nans-fp-math"="true"
{
entry:
  br label %"loop_body_gidx0"
loop_body_gidx0:
  %"gidx0" = phi  i64 [0, %"entry"], [%".39", %"loop_body_gidx0"]
  %".5" = mul i64 %"gidx0", 4
  %".6" = getelementptr inbounds float, float* %".2", i64 %".5"
  %".7" = load float, float* %".6"
  %".8" = mul i64 %"gidx0", 4
  %".9" = add i64 %".8", 1
  %".10" = getelementptr inbounds float, float* %".2", i64 %".9"
  %".11" = load float, float* %".10"
  %".12" = mul i64 %"gidx0", 4
  %".13" = add i64 %".12", 2
  %".14" = getelementptr inbounds float, float* %".2", i64 %".13"
  %".15" = load float, float* %".14"
  %".16" = mul i64 %"gidx0", 4
  %".17" = add i64 %".16", 3
  %".18" = getelementptr inbounds float, float* %".2", i64 %".17"
  %".19" = load float, float* %".18"
  %".20" = mul i64 %"gidx0", 4
  %".21" = fptrunc float %".7" to half
  %".22" = getelementptr inbounds half, half* %".1", i64 %".20"
  store half %".21", half* %".22"
  %".24" = mul i64 %"gidx0", 4
  %".25" = add i64 %".24", 1
  %".26" = fptrunc float %".11" to half
  %".27" = getelementptr inbounds half, half* %".1", i64 %".25"
  store half %".26", half* %".27"
  %".29" = mul i64 %"gidx0", 4
  %".30" = add i64 %".29", 2
  %".31" = fptrunc float %".15" to half
  %".32" = getelementptr inbounds half, half* %".1", i64 %".30"
  store half %".31", half* %".32"
  %".34" = mul i64 %"gidx0", 4
  %".35" = add i64 %".34", 3
  %".36" = fptrunc float %".19" to half
  %".37" = getelementptr inbounds half, half* %".1", i64 %".35"
  store half %".36", half* %".37"
  %".39" = add i64 %"gidx0", 1
  %".40" = icmp eq i64 %".39", 6
  br i1 %".40", label %"loop_exit_gidx0", label %"loop_body_gidx0"
loop_exit_gidx0:
  ret void
}

; ---- the corpus's own main ----
@b1 = global [24 x float] zeroinitializer, align 64
@b0 = global [24 x i16] zeroinitializer, align 64
@.str = private unnamed_addr constant [9 x i8] c"%d %04x\0A\00", align 1

define noundef i32 @main() local_unnamed_addr {
  br label %2

1:                                                ; preds = %2
  tail call void @E_6_4(ptr noundef nonnull @b0, ptr noundef nonnull @b1)
  br label %15

2:                                                ; preds = %0, %2
  %3 = phi i64 [ 0, %0 ], [ %12, %2 ]
  %4 = trunc i64 %3 to i32
  %5 = mul i32 %4, 7
  %6 = urem i32 %5, 23
  %7 = add nsw i32 %6, -11
  %8 = sitofp i32 %7 to double
  %9 = fdiv double %8, 3.000000e-04
  %10 = fptrunc double %9 to float
  %11 = getelementptr inbounds float, ptr @b1, i64 %3
  store float %10, ptr %11, align 4
  %12 = add nuw nsw i64 %3, 1
  %13 = icmp eq i64 %12, 24
  br i1 %13, label %1, label %2

14:                                               ; preds = %15
  ret i32 0

15:                                               ; preds = %1, %15
  %16 = phi i64 [ 0, %1 ], [ %22, %15 ]
  %17 = getelementptr inbounds i16, ptr @b0, i64 %16
  %18 = load i16, ptr %17, align 2
  %19 = zext i16 %18 to i32
  %20 = trunc nuw nsw i64 %16 to i32
  %21 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str, i32 noundef %20, i32 noundef %19)
  %22 = add nuw nsw i64 %16, 1
  %23 = icmp eq i64 %22, 24
  br i1 %23, label %14, label %15
}

declare noundef i32 @printf(ptr noundef readonly nocapture, ...) local_unnamed_addr
