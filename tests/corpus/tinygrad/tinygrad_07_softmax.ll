; ModuleID = "tinygrad/renderer/llvmir.py"
target triple = "unknown-unknown-unknown"
target datalayout = ""

define void @"r_3_10"(float* noalias %".1", float* noalias %".2") "no-nans-fp-math"="true"
{
entry:
  br label %"loop_body_gidx0"
loop_body_gidx0:
  %"gidx0" = phi  i64 [0, %"entry"], [%".66", %"loop_body_gidx0"]
  %".5" = mul i64 %"gidx0", 10
  %".6" = getelementptr inbounds float, float* %".2", i64 %".5"
  %".7" = load float, float* %".6"
  %".8" = mul i64 %"gidx0", 10
  %".9" = add i64 %".8", 1
  %".10" = getelementptr inbounds float, float* %".2", i64 %".9"
  %".11" = load float, float* %".10"
  %".12" = mul i64 %"gidx0", 10
  %".13" = add i64 %".12", 2
  %".14" = getelementptr inbounds float, float* %".2", i64 %".13"
  %".15" = load float, float* %".14"
  %".16" = mul i64 %"gidx0", 10
  %".17" = add i64 %".16", 3
  %".18" = getelementptr inbounds float, float* %".2", i64 %".17"
  %".19" = load float, float* %".18"
  %".20" = mul i64 %"gidx0", 10
  %".21" = add i64 %".20", 4
  %".22" = getelementptr inbounds float, float* %".2", i64 %".21"
  %".23" = load float, float* %".22"
  %".24" = mul i64 %"gidx0", 10
  %".25" = add i64 %".24", 5
  %".26" = getelementptr inbounds float, float* %".2", i64 %".25"
  %".27" = load float, float* %".26"
  %".28" = mul i64 %"gidx0", 10
  %".29" = add i64 %".28", 6
  %".30" = getelementptr inbounds float, float* %".2", i64 %".29"
  %".31" = load float, float* %".30"
  %".32" = mul i64 %"gidx0", 10
  %".33" = add i64 %".32", 7
  %".34" = getelementptr inbounds float, float* %".2", i64 %".33"
  %".35" = load float, float* %".34"
  %".36" = mul i64 %"gidx0", 10
  %".37" = add i64 %".36", 8
  %".38" = getelementptr inbounds float, float* %".2", i64 %".37"
  %".39" = load float, float* %".38"
  %".40" = mul i64 %"gidx0", 10
  %".41" = add i64 %".40", 9
  %".42" = getelementptr inbounds float, float* %".2", i64 %".41"
  %".43" = load float, float* %".42"
  %".44" = fcmp fast ugt float %".7", 0xfff0000000000000
  %".45" = select fast i1 %".44", float %".7", float 0xfff0000000000000
  %".46" = fcmp fast ugt float %".11", %".45"
  %".47" = select fast i1 %".46", float %".11", float %".45"
  %".48" = fcmp fast ugt float %".15", %".47"
  %".49" = select fast i1 %".48", float %".15", float %".47"
  %".50" = fcmp fast ugt float %".19", %".49"
  %".51" = select fast i1 %".50", float %".19", float %".49"
  %".52" = fcmp fast ugt float %".23", %".51"
  %".53" = select fast i1 %".52", float %".23", float %".51"
  %".54" = fcmp fast ugt float %".27", %".53"
  %".55" = select fast i1 %".54", float %".27", float %".53"
  %".56" = fcmp fast ugt float %".31", %".55"
  %".57" = select fast i1 %".56", float %".31", float %".55"
  %".58" = fcmp fast ugt float %".35", %".57"
  %".59" = select fast i1 %".58", float %".35", float %".57"
  %".60" = fcmp fast ugt float %".39", %".59"
  %".61" = select fast i1 %".60", float %".39", float %".59"
  %".62" = fcmp fast ugt float %".43", %".61"
  %".63" = select fast i1 %".62", float %".43", float %".61"
  %".64" = getelementptr inbounds float, float* %".1", i64 %"gidx0"
  store float %".63", float* %".64"
  %".66" = add i64 %"gidx0", 1
  %".67" = icmp eq i64 %".66", 3
  br i1 %".67", label %"loop_exit_gidx0", label %"loop_body_gidx0"
loop_exit_gidx0:
  ret void
}





define void @"E_3_10"(float* noalias %".1", float* noalias %".2", float* noalias %".3", float* noalias %".4") "no-nans-fp-math"="true"
{
entry:
  br label %"loop_body_gidx0"
loop_body_gidx0:
  %"gidx0" = phi  i64 [0, %"entry"], [%".26", %"loop_exit_gidx1"]
  br label %"loop_body_gidx1"
loop_body_gidx1:
  %"gidx1" = phi  i64 [0, %"loop_body_gidx0"], [%".23", %"loop_body_gidx1"]
  %".8" = mul i64 %"gidx0", 10
  %".9" = add i64 %".8", %"gidx1"
  %".10" = getelementptr inbounds float, float* %".2", i64 %".9"
  %".11" = load float, float* %".10"
  %".12" = getelementptr inbounds float, float* %".3", i64 %"gidx0"
  %".13" = load float, float* %".12"
  %".14" = getelementptr inbounds float, float* %".4", i64 0
  %".15" = load float, float* %".14"
  %".16" = fsub fast float %".11", %".13"
  %".17" = fmul fast float %".16", %".15"
  %".18" = call fast float @"llvm.exp2.f32"(float %".17")
  %".19" = mul i64 %"gidx0", 10
  %".20" = add i64 %".19", %"gidx1"
  %".21" = getelementptr inbounds float, float* %".1", i64 %".20"
  store float %".18", float* %".21"
  %".23" = add i64 %"gidx1", 1
  %".24" = icmp eq i64 %".23", 10
  br i1 %".24", label %"loop_exit_gidx1", label %"loop_body_gidx1"
loop_exit_gidx1:
  %".26" = add i64 %"gidx0", 1
  %".27" = icmp eq i64 %".26", 3
  br i1 %".27", label %"loop_exit_gidx0", label %"loop_body_gidx0"
loop_exit_gidx0:
  ret void
}

declare float @"llvm.exp2.f32"(float %".1")





define void @"r_3_10n1"(float* noalias %".1", float* noalias %".2") "no-nans-fp-math"="true"
{
entry:
  br label %"loop_body_gidx0"
loop_body_gidx0:
  %"gidx0" = phi  i64 [0, %"entry"], [%".56", %"loop_body_gidx0"]
  %".5" = mul i64 %"gidx0", 10
  %".6" = getelementptr inbounds float, float* %".2", i64 %".5"
  %".7" = load float, float* %".6"
  %".8" = mul i64 %"gidx0", 10
  %".9" = add i64 %".8", 1
  %".10" = getelementptr inbounds float, float* %".2", i64 %".9"
  %".11" = load float, float* %".10"
  %".12" = mul i64 %"gidx0", 10
  %".13" = add i64 %".12", 2
  %".14" = getelementptr inbounds float, float* %".2", i64 %".13"
  %".15" = load float, float* %".14"
  %".16" = mul i64 %"gidx0", 10
  %".17" = add i64 %".16", 3
  %".18" = getelementptr inbounds float, float* %".2", i64 %".17"
  %".19" = load float, float* %".18"
  %".20" = mul i64 %"gidx0", 10
  %".21" = add i64 %".20", 4
  %".22" = getelementptr inbounds float, float* %".2", i64 %".21"
  %".23" = load float, float* %".22"
  %".24" = mul i64 %"gidx0", 10
  %".25" = add i64 %".24", 5
  %".26" = getelementptr inbounds float, float* %".2", i64 %".25"
  %".27" = load float, float* %".26"
  %".28" = mul i64 %"gidx0", 10
  %".29" = add i64 %".28", 6
  %".30" = getelementptr inbounds float, float* %".2", i64 %".29"
  %".31" = load float, float* %".30"
  %".32" = mul i64 %"gidx0", 10
  %".33" = add i64 %".32", 7
  %".34" = getelementptr inbounds float, float* %".2", i64 %".33"
  %".35" = load float, float* %".34"
  %".36" = mul i64 %"gidx0", 10
  %".37" = add i64 %".36", 8
  %".38" = getelementptr inbounds float, float* %".2", i64 %".37"
  %".39" = load float, float* %".38"
  %".40" = mul i64 %"gidx0", 10
  %".41" = add i64 %".40", 9
  %".42" = getelementptr inbounds float, float* %".2", i64 %".41"
  %".43" = load float, float* %".42"
  %".44" = fadd fast float %".7",              0x0
  %".45" = fadd fast float %".11", %".44"
  %".46" = fadd fast float %".15", %".45"
  %".47" = fadd fast float %".19", %".46"
  %".48" = fadd fast float %".23", %".47"
  %".49" = fadd fast float %".27", %".48"
  %".50" = fadd fast float %".31", %".49"
  %".51" = fadd fast float %".35", %".50"
  %".52" = fadd fast float %".39", %".51"
  %".53" = fadd fast float %".43", %".52"
  %".54" = getelementptr inbounds float, float* %".1", i64 %"gidx0"
  store float %".53", float* %".54"
  %".56" = add i64 %"gidx0", 1
  %".57" = icmp eq i64 %".56", 3
  br i1 %".57", label %"loop_exit_gidx0", label %"loop_body_gidx0"
loop_exit_gidx0:
  ret void
}





define void @"E_3_10n1"(float* noalias %".1", float* noalias %".2", float* noalias %".3") "no-nans-fp-math"="true"
{
entry:
  br label %"loop_body_gidx0"
loop_body_gidx0:
  %"gidx0" = phi  i64 [0, %"entry"], [%".21", %"loop_exit_gidx1"]
  br label %"loop_body_gidx1"
loop_body_gidx1:
  %"gidx1" = phi  i64 [0, %"loop_body_gidx0"], [%".18", %"loop_body_gidx1"]
  %".7" = mul i64 %"gidx0", 10
  %".8" = add i64 %".7", %"gidx1"
  %".9" = getelementptr inbounds float, float* %".2", i64 %".8"
  %".10" = load float, float* %".9"
  %".11" = getelementptr inbounds float, float* %".3", i64 %"gidx0"
  %".12" = load float, float* %".11"
  %".13" = fdiv fast float %".10", %".12"
  %".14" = mul i64 %"gidx0", 10
  %".15" = add i64 %".14", %"gidx1"
  %".16" = getelementptr inbounds float, float* %".1", i64 %".15"
  store float %".13", float* %".16"
  %".18" = add i64 %"gidx1", 1
  %".19" = icmp eq i64 %".18", 10
  br i1 %".19", label %"loop_exit_gidx1", label %"loop_body_gidx1"
loop_exit_gidx1:
  %".21" = add i64 %"gidx0", 1
  %".22" = icmp eq i64 %".21", 3
  br i1 %".22", label %"loop_exit_gidx0", label %"loop_body_gidx0"
loop_exit_gidx0:
  ret void
}

; ---- the corpus's own main ----
@b1 = global [30 x float] zeroinitializer, align 64
@b3 = global [1 x float] zeroinitializer, align 64
@b0 = global [3 x float] zeroinitializer, align 64
@b2 = global [30 x float] zeroinitializer, align 64
@b4 = global [3 x float] zeroinitializer, align 64
@b5 = global [30 x float] zeroinitializer, align 64
@.str = private unnamed_addr constant [9 x i8] c"%d %.4f\0A\00", align 1

define noundef i32 @main() local_unnamed_addr {
  br label %2

1:                                                ; preds = %2
  store float 0x3FF7154760000000, ptr @b3, align 64
  tail call void @r_3_10(ptr noundef nonnull @b0, ptr noundef nonnull @b1)
  tail call void @E_3_10(ptr noundef nonnull @b2, ptr noundef nonnull @b1, ptr noundef nonnull @b0, ptr noundef nonnull @b3)
  tail call void @r_3_10n1(ptr noundef nonnull @b4, ptr noundef nonnull @b2)
  tail call void @E_3_10n1(ptr noundef nonnull @b5, ptr noundef nonnull @b2, ptr noundef nonnull @b4)
  br label %15

2:                                                ; preds = %0, %2
  %3 = phi i64 [ 0, %0 ], [ %12, %2 ]
  %4 = trunc i64 %3 to i32
  %5 = mul i32 %4, 7
  %6 = urem i32 %5, 23
  %7 = add nsw i32 %6, -11
  %8 = sitofp i32 %7 to double
  %9 = fmul double %8, 1.250000e-01
  %10 = fptrunc double %9 to float
  %11 = getelementptr inbounds float, ptr @b1, i64 %3
  store float %10, ptr %11, align 4
  %12 = add nuw nsw i64 %3, 1
  %13 = icmp eq i64 %12, 30
  br i1 %13, label %1, label %2

14:                                               ; preds = %15
  ret i32 0

15:                                               ; preds = %1, %15
  %16 = phi i64 [ 0, %1 ], [ %22, %15 ]
  %17 = getelementptr inbounds float, ptr @b5, i64 %16
  %18 = load float, ptr %17, align 4
  %19 = fpext float %18 to double
  %20 = trunc nuw nsw i64 %16 to i32
  %21 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str, i32 noundef %20, double noundef %19)
  %22 = add nuw nsw i64 %16, 1
  %23 = icmp eq i64 %22, 30
  br i1 %23, label %14, label %15
}

declare noundef i32 @printf(ptr noundef readonly nocapture, ...) local_unnamed_addr
