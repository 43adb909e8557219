define void @E_192_4(bfloat* noalias align 32 %data0, float* noalias align 32 %data1) #0
{
  br label %loop_entry_0
loop_entry_0:
  br label %loop_latch_0
loop_latch_0:
  %v0 = phi i32 [ 0, %loop_entry_0 ], [ %v0phi, %loop_footer_0 ]
  %v0phi = add i32 %v0, 1
  %v0cmp = icmp ult i32 %v0, 192
  br i1 %v0cmp, label %loop_body_0, label %loop_exit_0
loop_body_0:
  %v1 = shl i32 %v0, 2
  %v2 = getelementptr inbounds float, float* %data1, i32 %v1
  %v3 = load <4 x float>, <4 x float>* %v2
  %v4 = add nsw i32 %v1, 1
  %v5 = getelementptr inbounds bfloat, bfloat* %data0, i32 %v4
  %v6 = add nsw i32 %v1, 2
  %v7 = getelementptr inbounds bfloat, bfloat* %data0, i32 %v6
  %v8 = add nsw i32 %v1, 3
  %v9 = getelementptr inbounds bfloat, bfloat* %data0, i32 %v8
  %v10 = getelementptr inbounds bfloat, bfloat* %data0, i32 %v1
  %v11 = extractelement <4 x float> %v3, i32 0
  %v12 = extractelement <4 x float> %v3, i32 1
  %v13 = extractelement <4 x float> %v3, i32 2
  %v14 = extractelement <4 x float> %v3, i32 3
  %v15 = call float @llvm.trunc.float(float %v11)
  %v16 = bitcast float %v15 to i32
  %v17 = lshr i32 %v16, 16
  %v18 = and i32 %v17, 1
  %v19 = add i32 %v16, %v18
  %v20 = add i32 %v19, 32767
  %v21 = mul i32 %v16, -1
  %v22 = and i32 %v16, 65535
  %v23 = icmp ne i32 %v22, 0
  %v24 = and i32 %v21, 2139095040
  %v25 = icmp ne i32 %v24, 0
  %v26 = or i32 %v16, 65536
  %v27 = select i1 %v23, i32 %v26, i32 %v16
  %v28 = select i1 %v25, i32 %v20, i32 %v27
  %v29 = lshr i32 %v28, 16
  %v30 = trunc i32 %v29 to i16
  %v31 = call float @llvm.trunc.float(float %v12)
  %v32 = bitcast float %v31 to i32
  %v33 = lshr i32 %v32, 16
  %v34 = and i32 %v33, 1
  %v35 = add i32 %v32, %v34
  %v36 = add i32 %v35, 32767
  %v37 = mul i32 %v32, -1
  %v38 = and i32 %v32, 65535
  %v39 = icmp ne i32 %v38, 0
  %v40 = and i32 %v37, 2139095040
  %v41 = icmp ne i32 %v40, 0
  %v42 = or i32 %v32, 65536
  %v43 = select i1 %v39, i32 %v42, i32 %v32
  %v44 = select i1 %v41, i32 %v36, i32 %v43
  %v45 = lshr i32 %v44, 16
  %v46 = trunc i32 %v45 to i16
  %v47 = call float @llvm.trunc.float(float %v13)
  %v48 = bitcast float %v47 to i32
  %v49 = lshr i32 %v48, 16
  %v50 = and i32 %v49, 1
  %v51 = add i32 %v48, %v50
  %v52 = add i32 %v51, 32767
  %v53 = mul i32 %v48, -1
  %v54 = and i32 %v48, 65535
  %v55 = icmp ne i32 %v54, 0
  %v56 = and i32 %v53, 2139095040
  %v57 = icmp ne i32 %v56, 0
  %v58 = or i32 %v48, 65536
  %v59 = select i1 %v55, i32 %v58, i32 %v48
  %v60 = select i1 %v57, i32 %v52, i32 %v59
  %v61 = lshr i32 %v60, 16
  %v62 = trunc i32 %v61 to i16
  %v63 = call float @llvm.trunc.float(float %v14)
  %v64 = bitcast float %v63 to i32
  %v65 = lshr i32 %v64, 16
  %v66 = and i32 %v65, 1
  %v67 = add i32 %v64, %v66
  %v68 = add i32 %v67, 32767
  %v69 = mul i32 %v64, -1
  %v70 = and i32 %v64, 65535
  %v71 = icmp ne i32 %v70, 0
  %v72 = and i32 %v69, 2139095040
  %v73 = icmp ne i32 %v72, 0
  %v74 = or i32 %v64, 65536
  %v75 = select i1 %v71, i32 %v74, i32 %v64
  %v76 = select i1 %v73, i32 %v68, i32 %v75
  %v77 = lshr i32 %v76, 16
  %v78 = trunc i32 %v77 to i16
  %v79 = bitcast i16 %v30 to bfloat
  %v80 = bitcast i16 %v46 to bfloat
  %v81 = bitcast i16 %v62 to bfloat
  %v82 = bitcast i16 %v78 to bfloat
  store bfloat %v80, bfloat* %v5
  store bfloat %v81, bfloat* %v7
  store bfloat %v82, bfloat* %v9
  store bfloat %v79, bfloat* %v10
  br label %loop_footer_0
loop_footer_0:
  br label %loop_latch_0
loop_exit_0:
  ret void
}
attributes #0 = { alwaysinline nounwind "no-builtins" "no-trapping-math"="true" }
define void @r_12_16_4(bfloat* noalias align 32 %data0, bfloat* noalias align 32 %data1) #0
{
  %reg_0 = alloca [1 x float]
  br label %loop_entry_1
loop_entry_1:
  br label %loop_latch_1
loop_latch_1:
  %v0 = phi i32 [ 0, %loop_entry_1 ], [ %v0phi, %loop_footer_1 ]
  %v0phi = add i32 %v0, 1
  %v0cmp = icmp ult i32 %v0, 12
  br i1 %v0cmp, label %loop_body_1, label %loop_exit_1
loop_body_1:
  %v1 = getelementptr inbounds float, float* %reg_0, i32 0
  %v2 = shl i32 %v0, 6
  store float 0.0, float* %v1
  br label %loop_entry_0
loop_entry_0:
  br label %loop_latch_0
loop_latch_0:
  %v4 = phi i32 [ 0, %loop_entry_0 ], [ %v4phi, %loop_footer_0 ]
  %v4phi = add i32 %v4, 1
  %v4cmp = icmp ult i32 %v4, 16
  br i1 %v4cmp, label %loop_body_0, label %loop_exit_0
loop_body_0:
  %v5 = shl i32 %v4, 2
  %v6 = add nsw i32 %v5, %v2
  %v7 = add nsw i32 %v6, 1
  %v8 = getelementptr inbounds bfloat, bfloat* %data1, i32 %v7
  %v9 = load bfloat, bfloat* %v8
  %v10 = add nsw i32 %v6, 2
  %v11 = getelementptr inbounds bfloat, bfloat* %data1, i32 %v10
  %v12 = load bfloat, bfloat* %v11
  %v13 = add nsw i32 %v6, 3
  %v14 = getelementptr inbounds bfloat, bfloat* %data1, i32 %v13
  %v15 = load bfloat, bfloat* %v14
  %v16 = getelementptr inbounds bfloat, bfloat* %data1, i32 %v6
  %v17 = load bfloat, bfloat* %v16
  %v18 = getelementptr inbounds float, float* %reg_0, i32 0
  %v19 = load float, float* %v18
  %v20 = bitcast bfloat %v9 to i16
  %v21 = zext i16 %v20 to i32
  %v22 = shl i32 %v21, 16
  %v23 = bitcast i32 %v22 to float
  %v24 = fmul nsz arcp contract afn float %v23, 3.0
  %v25 = bitcast float %v24 to i32
  %v26 = lshr i32 %v25, 16
  %v27 = and i32 %v26, 1
  %v28 = add i32 %v25, %v27
  %v29 = add i32 %v28, 32767
  %v30 = mul i32 %v25, -1
  %v31 = and i32 %v25, 65535
  %v32 = icmp ne i32 %v31, 0
  %v33 = and i32 %v30, 2139095040
  %v34 = icmp ne i32 %v33, 0
  %v35 = or i32 %v25, 65536
  %v36 = select i1 %v32, i32 %v35, i32 %v25
  %v37 = select i1 %v34, i32 %v29, i32 %v36
  %v38 = lshr i32 %v37, 16
  %v39 = trunc i32 %v38 to i16
  %v40 = bitcast bfloat %v12 to i16
  %v41 = zext i16 %v40 to i32
  %v42 = shl i32 %v41, 16
  %v43 = bitcast i32 %v42 to float
  %v44 = fmul nsz arcp contract afn float %v43, 3.0
  %v45 = bitcast float %v44 to i32
  %v46 = lshr i32 %v45, 16
  %v47 = and i32 %v46, 1
  %v48 = add i32 %v45, %v47
  %v49 = add i32 %v48, 32767
  %v50 = mul i32 %v45, -1
  %v51 = and i32 %v45, 65535
  %v52 = icmp ne i32 %v51, 0
  %v53 = and i32 %v50, 2139095040
  %v54 = icmp ne i32 %v53, 0
  %v55 = or i32 %v45, 65536
  %v56 = select i1 %v52, i32 %v55, i32 %v45
  %v57 = select i1 %v54, i32 %v49, i32 %v56
  %v58 = lshr i32 %v57, 16
  %v59 = trunc i32 %v58 to i16
  %v60 = bitcast bfloat %v15 to i16
  %v61 = zext i16 %v60 to i32
  %v62 = shl i32 %v61, 16
  %v63 = bitcast i32 %v62 to float
  %v64 = fmul nsz arcp contract afn float %v63, 3.0
  %v65 = bitcast float %v64 to i32
  %v66 = lshr i32 %v65, 16
  %v67 = and i32 %v66, 1
  %v68 = add i32 %v65, %v67
  %v69 = add i32 %v68, 32767
  %v70 = mul i32 %v65, -1
  %v71 = and i32 %v65, 65535
  %v72 = icmp ne i32 %v71, 0
  %v73 = and i32 %v70, 2139095040
  %v74 = icmp ne i32 %v73, 0
  %v75 = or i32 %v65, 65536
  %v76 = select i1 %v72, i32 %v75, i32 %v65
  %v77 = select i1 %v74, i32 %v69, i32 %v76
  %v78 = lshr i32 %v77, 16
  %v79 = trunc i32 %v78 to i16
  %v80 = bitcast bfloat %v17 to i16
  %v81 = zext i16 %v80 to i32
  %v82 = shl i32 %v81, 16
  %v83 = bitcast i32 %v82 to float
  %v84 = fmul nsz arcp contract afn float %v83, 3.0
  %v85 = bitcast float %v84 to i32
  %v86 = lshr i32 %v85, 16
  %v87 = and i32 %v86, 1
  %v88 = add i32 %v85, %v87
  %v89 = add i32 %v88, 32767
  %v90 = mul i32 %v85, -1
  %v91 = and i32 %v85, 65535
  %v92 = icmp ne i32 %v91, 0
  %v93 = and i32 %v90, 2139095040
  %v94 = icmp ne i32 %v93, 0
  %v95 = or i32 %v85, 65536
  %v96 = select i1 %v92, i32 %v95, i32 %v85
  %v97 = select i1 %v94, i32 %v89, i32 %v96
  %v98 = lshr i32 %v97, 16
  %v99 = trunc i32 %v98 to i16
  %v100 = zext i16 %v39 to i32
  %v101 = zext i16 %v59 to i32
  %v102 = zext i16 %v79 to i32
  %v103 = zext i16 %v99 to i32
  %v104 = shl i32 %v100, 16
  %v105 = bitcast i32 %v104 to float
  %v106 = shl i32 %v101, 16
  %v107 = bitcast i32 %v106 to float
  %v108 = shl i32 %v102, 16
  %v109 = bitcast i32 %v108 to float
  %v110 = shl i32 %v103, 16
  %v111 = bitcast i32 %v110 to float
  %v112 = fadd nsz arcp contract afn float %v111, %v105
  %v113 = fadd nsz arcp contract afn float %v112, %v107
  %v114 = fadd nsz arcp contract afn float %v113, %v109
  %v115 = fadd nsz arcp contract afn float %v19, %v114
  store float %v115, float* %v18
  br label %loop_footer_0
loop_footer_0:
  br label %loop_latch_0
loop_exit_0:
  %v118 = getelementptr inbounds float, float* %reg_0, i32 0
  %v119 = load float, float* %v118
  %v120 = getelementptr inbounds bfloat, bfloat* %data0, i32 %v0
  %v121 = bitcast float %v119 to i32
  %v122 = lshr i32 %v121, 16
  %v123 = and i32 %v122, 1
  %v124 = add i32 %v121, %v123
  %v125 = add i32 %v124, 32767
  %v126 = mul i32 %v121, -1
  %v127 = and i32 %v121, 65535
  %v128 = icmp ne i32 %v127, 0
  %v129 = and i32 %v126, 2139095040
  %v130 = icmp ne i32 %v129, 0
  %v131 = or i32 %v121, 65536
  %v132 = select i1 %v128, i32 %v131, i32 %v121
  %v133 = select i1 %v130, i32 %v125, i32 %v132
  %v134 = lshr i32 %v133, 16
  %v135 = trunc i32 %v134 to i16
  %v136 = bitcast i16 %v135 to bfloat
  store bfloat %v136, bfloat* %v120
  br label %loop_footer_1
loop_footer_1:
  br label %loop_latch_1
loop_exit_1:
  ret void
}

; ---- the corpus's own main ----
@b1 = global [768 x float] zeroinitializer, align 64
@b0 = global [768 x i16] zeroinitializer, align 64
@b2 = global [12 x i16] zeroinitializer, align 64
@.str = private unnamed_addr constant [9 x i8] c"%d %04x\0A\00", align 1

define noundef i32 @main() local_unnamed_addr {
  br label %2

1:                                                ; preds = %2
  tail call void @E_192_4(ptr noundef nonnull @b0, ptr noundef nonnull @b1)
  tail call void @r_12_16_4(ptr noundef nonnull @b2, ptr noundef nonnull @b0)
  br label %15

2:                                                ; preds = %0, %2
  %3 = phi i64 [ 0, %0 ], [ %12, %2 ]
  %4 = trunc i64 %3 to i32
  %5 = mul i32 %4, 7
  %6 = urem i32 %5, 23
  %7 = add nsw i32 %6, -11
  %8 = sitofp i32 %7 to double
  %9 = fdiv double %8, 3.700000e-01
  %10 = fptrunc double %9 to float
  %11 = getelementptr inbounds float, ptr @b1, i64 %3
  store float %10, ptr %11, align 4
  %12 = add nuw nsw i64 %3, 1
  %13 = icmp eq i64 %12, 768
  br i1 %13, label %1, label %2

14:                                               ; preds = %15
  ret i32 0

15:                                               ; preds = %1, %15
  %16 = phi i64 [ 0, %1 ], [ %22, %15 ]
  %17 = getelementptr inbounds i16, ptr @b2, i64 %16
  %18 = load i16, ptr %17, align 2
  %19 = zext i16 %18 to i32
  %20 = trunc nuw nsw i64 %16 to i32
  %21 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str, i32 noundef %20, i32 noundef %19)
  %22 = add nuw nsw i64 %16, 1
  %23 = icmp eq i64 %22, 12
  br i1 %23, label %14, label %15
}

declare noundef i32 @printf(ptr noundef readonly nocapture, ...) local_unnamed_addr
