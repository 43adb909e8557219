define void @E_128_4(half* noalias align 32 %data0, float* noalias align 32 %data1) #0
{
  br label %loop_entry_0
loop_entry_0:
  br label %loop_latch_0
loop_latch_0:
  %v0 = phi i32 [ 0, %loop_entry_0 ], [ %v0phi, %loop_footer_0 ]
  %v0phi = add i32 %v0, 1
  %v0cmp = icmp ult i32 %v0, 128
  br i1 %v0cmp, label %loop_body_0, label %loop_exit_0
loop_body_0:
  %v1 = shl i32 %v0, 2
  %v2 = getelementptr inbounds float, float* %data1, i32 %v1
  %v3 = load <4 x float>, <4 x float>* %v2
  %v4 = extractelement <4 x float> %v3, i32 0
  %v5 = extractelement <4 x float> %v3, i32 1
  %v6 = extractelement <4 x float> %v3, i32 2
  %v7 = extractelement <4 x float> %v3, i32 3
  %v8 = fptrunc float %v4 to half
  %v9 = fptrunc float %v5 to half
  %v10 = fptrunc float %v6 to half
  %v11 = fptrunc float %v7 to half
  %v12_0 = insertelement <4 x half> poison, half %v8, i32 0
  %v12_1 = insertelement <4 x half> %v12_0, half %v9, i32 1
  %v12_2 = insertelement <4 x half> %v12_1, half %v10, i32 2
  %v12 = insertelement <4 x half> %v12_2, half %v11, i32 3
  %v13 = getelementptr inbounds half, half* %data0, i32 %v1
  store <4 x half> %v12, <4 x half>* %v13
  br label %loop_footer_0
loop_footer_0:
  br label %loop_latch_0
loop_exit_0:
  ret void
}
attributes #0 = { alwaysinline nounwind "no-builtins" "no-trapping-math"="true" }
define void @r_16_16_32(half* noalias align 32 %data0, half* noalias align 32 %data1, half* noalias align 32 %data2) #0
{
  br label %loop_entry_1
loop_entry_1:
  br label %loop_latch_1
loop_latch_1:
  %v0 = phi i32 [ 0, %loop_entry_1 ], [ %v0phi, %loop_footer_1 ]
  %v0phi = add i32 %v0, 1
  %v0cmp = icmp ult i32 %v0, 16
  br i1 %v0cmp, label %loop_body_1, label %loop_exit_1
loop_body_1:
  %v1 = shl i32 %v0, 5
  %v2 = add nsw i32 %v1, 4
  %v3 = getelementptr inbounds half, half* %data1, i32 %v2
  %v4 = load <4 x half>, <4 x half>* %v3
  %v5 = add nsw i32 %v1, 8
  %v6 = getelementptr inbounds half, half* %data1, i32 %v5
  %v7 = load <4 x half>, <4 x half>* %v6
  %v8 = add nsw i32 %v1, 12
  %v9 = getelementptr inbounds half, half* %data1, i32 %v8
  %v10 = load <4 x half>, <4 x half>* %v9
  %v11 = add nsw i32 %v1, 16
  %v12 = getelementptr inbounds half, half* %data1, i32 %v11
  %v13 = load <4 x half>, <4 x half>* %v12
  %v14 = add nsw i32 %v1, 20
  %v15 = getelementptr inbounds half, half* %data1, i32 %v14
  %v16 = load <4 x half>, <4 x half>* %v15
  %v17 = add nsw i32 %v1, 24
  %v18 = getelementptr inbounds half, half* %data1, i32 %v17
  %v19 = load <4 x half>, <4 x half>* %v18
  %v20 = add nsw i32 %v1, 28
  %v21 = getelementptr inbounds half, half* %data1, i32 %v20
  %v22 = load <4 x half>, <4 x half>* %v21
  %v23 = getelementptr inbounds half, half* %data1, i32 %v1
  %v24 = load <4 x half>, <4 x half>* %v23
  %v25 = extractelement <4 x half> %v4, i32 0
  %v26 = extractelement <4 x half> %v4, i32 1
  %v27 = extractelement <4 x half> %v4, i32 2
  %v28 = extractelement <4 x half> %v4, i32 3
  %v29 = extractelement <4 x half> %v7, i32 0
  %v30 = extractelement <4 x half> %v7, i32 1
  %v31 = extractelement <4 x half> %v7, i32 2
  %v32 = extractelement <4 x half> %v7, i32 3
  %v33 = extractelement <4 x half> %v10, i32 0
  %v34 = extractelement <4 x half> %v10, i32 1
  %v35 = extractelement <4 x half> %v10, i32 2
  %v36 = extractelement <4 x half> %v10, i32 3
  %v37 = extractelement <4 x half> %v13, i32 0
  %v38 = extractelement <4 x half> %v13, i32 1
  %v39 = extractelement <4 x half> %v13, i32 2
  %v40 = extractelement <4 x half> %v13, i32 3
  %v41 = extractelement <4 x half> %v16, i32 0
  %v42 = extractelement <4 x half> %v16, i32 1
  %v43 = extractelement <4 x half> %v16, i32 2
  %v44 = extractelement <4 x half> %v16, i32 3
  %v45 = extractelement <4 x half> %v19, i32 0
  %v46 = extractelement <4 x half> %v19, i32 1
  %v47 = extractelement <4 x half> %v19, i32 2
  %v48 = extractelement <4 x half> %v19, i32 3
  %v49 = extractelement <4 x half> %v22, i32 0
  %v50 = extractelement <4 x half> %v22, i32 1
  %v51 = extractelement <4 x half> %v22, i32 2
  %v52 = extractelement <4 x half> %v22, i32 3
  %v53 = extractelement <4 x half> %v24, i32 0
  %v54 = extractelement <4 x half> %v24, i32 1
  %v55 = extractelement <4 x half> %v24, i32 2
  %v56 = extractelement <4 x half> %v24, i32 3
  %v57 = shl i32 %v0, 4
  br label %loop_entry_2
loop_entry_2:
  br label %loop_latch_2
loop_latch_2:
  %v58 = phi i32 [ 0, %loop_entry_2 ], [ %v58phi, %loop_footer_2 ]
  %v58phi = add i32 %v58, 1
  %v58cmp = icmp ult i32 %v58, 16
  br i1 %v58cmp, label %loop_body_2, label %loop_exit_2
loop_body_2:
  %v59 = add nsw i32 %v58, 16
  %v60 = getelementptr inbounds half, half* %data2, i32 %v59
  %v61 = load half, half* %v60
  %v62 = add nsw i32 %v58, 32
  %v63 = getelementptr inbounds half, half* %data2, i32 %v62
  %v64 = load half, half* %v63
  %v65 = add nsw i32 %v58, 48
  %v66 = getelementptr inbounds half, half* %data2, i32 %v65
  %v67 = load half, half* %v66
  %v68 = add nsw i32 %v58, 64
  %v69 = getelementptr inbounds half, half* %data2, i32 %v68
  %v70 = load half, half* %v69
  %v71 = add nsw i32 %v58, 80
  %v72 = getelementptr inbounds half, half* %data2, i32 %v71
  %v73 = load half, half* %v72
  %v74 = add nsw i32 %v58, 96
  %v75 = getelementptr inbounds half, half* %data2, i32 %v74
  %v76 = load half, half* %v75
  %v77 = add nsw i32 %v58, 112
  %v78 = getelementptr inbounds half, half* %data2, i32 %v77
  %v79 = load half, half* %v78
  %v80 = add nsw i32 %v58, 128
  %v81 = getelementptr inbounds half, half* %data2, i32 %v80
  %v82 = load half, half* %v81
  %v83 = add nsw i32 %v58, 144
  %v84 = getelementptr inbounds half, half* %data2, i32 %v83
  %v85 = load half, half* %v84
  %v86 = add nsw i32 %v58, 160
  %v87 = getelementptr inbounds half, half* %data2, i32 %v86
  %v88 = load half, half* %v87
  %v89 = add nsw i32 %v58, 176
  %v90 = getelementptr inbounds half, half* %data2, i32 %v89
  %v91 = load half, half* %v90
  %v92 = add nsw i32 %v58, 192
  %v93 = getelementptr inbounds half, half* %data2, i32 %v92
  %v94 = load half, half* %v93
  %v95 = add nsw i32 %v58, 208
  %v96 = getelementptr inbounds half, half* %data2, i32 %v95
  %v97 = load half, half* %v96
  %v98 = add nsw i32 %v58, 224
  %v99 = getelementptr inbounds half, half* %data2, i32 %v98
  %v100 = load half, half* %v99
  %v101 = add nsw i32 %v58, 240
  %v102 = getelementptr inbounds half, half* %data2, i32 %v101
  %v103 = load half, half* %v102
  %v104 = add nsw i32 %v58, 256
  %v105 = getelementptr inbounds half, half* %data2, i32 %v104
  %v106 = load half, half* %v105
  %v107 = add nsw i32 %v58, 272
  %v108 = getelementptr inbounds half, half* %data2, i32 %v107
  %v109 = load half, half* %v108
  %v110 = add nsw i32 %v58, 288
  %v111 = getelementptr inbounds half, half* %data2, i32 %v110
  %v112 = load half, half* %v111
  %v113 = add nsw i32 %v58, 304
  %v114 = getelementptr inbounds half, half* %data2, i32 %v113
  %v115 = load half, half* %v114
  %v116 = add nsw i32 %v58, 320
  %v117 = getelementptr inbounds half, half* %data2, i32 %v116
  %v118 = load half, half* %v117
  %v119 = add nsw i32 %v58, 336
  %v120 = getelementptr inbounds half, half* %data2, i32 %v119
  %v121 = load half, half* %v120
  %v122 = add nsw i32 %v58, 352
  %v123 = getelementptr inbounds half, half* %data2, i32 %v122
  %v124 = load half, half* %v123
  %v125 = add nsw i32 %v58, 368
  %v126 = getelementptr inbounds half, half* %data2, i32 %v125
  %v127 = load half, half* %v126
  %v128 = add nsw i32 %v58, 384
  %v129 = getelementptr inbounds half, half* %data2, i32 %v128
  %v130 = load half, half* %v129
  %v131 = add nsw i32 %v58, 400
  %v132 = getelementptr inbounds half, half* %data2, i32 %v131
  %v133 = load half, half* %v132
  %v134 = add nsw i32 %v58, 416
  %v135 = getelementptr inbounds half, half* %data2, i32 %v134
  %v136 = load half, half* %v135
  %v137 = add nsw i32 %v58, 432
  %v138 = getelementptr inbounds half, half* %data2, i32 %v137
  %v139 = load half, half* %v138
  %v140 = add nsw i32 %v58, 448
  %v141 = getelementptr inbounds half, half* %data2, i32 %v140
  %v142 = load half, half* %v141
  %v143 = add nsw i32 %v58, 464
  %v144 = getelementptr inbounds half, half* %data2, i32 %v143
  %v145 = load half, half* %v144
  %v146 = add nsw i32 %v58, 480
  %v147 = getelementptr inbounds half, half* %data2, i32 %v146
  %v148 = load half, half* %v147
  %v149 = add nsw i32 %v58, 496
  %v150 = getelementptr inbounds half, half* %data2, i32 %v149
  %v151 = load half, half* %v150
  %v152 = getelementptr inbounds half, half* %data2, i32 %v58
  %v153 = load half, half* %v152
  %v154 = add nsw i32 %v57, %v58
  %v155 = getelementptr inbounds half, half* %data0, i32 %v154
  %v156 = fmul nsz arcp contract afn half %v25, %v70
  %v157 = fpext half %v156 to float
  %v158 = fmul nsz arcp contract afn half %v26, %v73
  %v159 = fpext half %v158 to float
  %v160 = fmul nsz arcp contract afn half %v27, %v76
  %v161 = fpext half %v160 to float
  %v162 = fmul nsz arcp contract afn half %v28, %v79
  %v163 = fpext half %v162 to float
  %v164 = fmul nsz arcp contract afn half %v29, %v82
  %v165 = fpext half %v164 to float
  %v166 = fmul nsz arcp contract afn half %v30, %v85
  %v167 = fpext half %v166 to float
  %v168 = fmul nsz arcp contract afn half %v31, %v88
  %v169 = fpext half %v168 to float
  %v170 = fmul nsz arcp contract afn half %v32, %v91
  %v171 = fpext half %v170 to float
  %v172 = fmul nsz arcp contract afn half %v33, %v94
  %v173 = fpext half %v172 to float
  %v174 = fmul nsz arcp contract afn half %v34, %v97
  %v175 = fpext half %v174 to float
  %v176 = fmul nsz arcp contract afn half %v35, %v100
  %v177 = fpext half %v176 to float
  %v178 = fmul nsz arcp contract afn half %v36, %v103
  %v179 = fpext half %v178 to float
  %v180 = fmul nsz arcp contract afn half %v37, %v106
  %v181 = fpext half %v180 to float
  %v182 = fmul nsz arcp contract afn half %v38, %v109
  %v183 = fpext half %v182 to float
  %v184 = fmul nsz arcp contract afn half %v39, %v112
  %v185 = fpext half %v184 to float
  %v186 = fmul nsz arcp contract afn half %v40, %v115
  %v187 = fpext half %v186 to float
  %v188 = fmul nsz arcp contract afn half %v41, %v118
  %v189 = fpext half %v188 to float
  %v190 = fmul nsz arcp contract afn half %v42, %v121
  %v191 = fpext half %v190 to float
  %v192 = fmul nsz arcp contract afn half %v43, %v124
  %v193 = fpext half %v192 to float
  %v194 = fmul nsz arcp contract afn half %v44, %v127
  %v195 = fpext half %v194 to float
  %v196 = fmul nsz arcp contract afn half %v45, %v130
  %v197 = fpext half %v196 to float
  %v198 = fmul nsz arcp contract afn half %v46, %v133
  %v199 = fpext half %v198 to float
  %v200 = fmul nsz arcp contract afn half %v47, %v136
  %v201 = fpext half %v200 to float
  %v202 = fmul nsz arcp contract afn half %v48, %v139
  %v203 = fpext half %v202 to float
  %v204 = fmul nsz arcp contract afn half %v49, %v142
  %v205 = fpext half %v204 to float
  %v206 = fmul nsz arcp contract afn half %v50, %v145
  %v207 = fpext half %v206 to float
  %v208 = fmul nsz arcp contract afn half %v51, %v148
  %v209 = fpext half %v208 to float
  %v210 = fmul nsz arcp contract afn half %v52, %v151
  %v211 = fpext half %v210 to float
  %v212 = fmul nsz arcp contract afn half %v53, %v153
  %v213 = fpext half %v212 to float
  %v214 = fmul nsz arcp contract afn half %v54, %v61
  %v215 = fpext half %v214 to float
  %v216 = fmul nsz arcp contract afn half %v55, %v64
  %v217 = fpext half %v216 to float
  %v218 = fmul nsz arcp contract afn half %v56, %v67
  %v219 = fpext half %v218 to float
  %v220 = fadd nsz arcp contract afn float %v213, %v215
  %v221 = fadd nsz arcp contract afn float %v220, %v217
  %v222 = fadd nsz arcp contract afn float %v221, %v219
  %v223 = fadd nsz arcp contract afn float %v222, %v157
  %v224 = fadd nsz arcp contract afn float %v223, %v159
  %v225 = fadd nsz arcp contract afn float %v224, %v161
  %v226 = fadd nsz arcp contract afn float %v225, %v163
  %v227 = fadd nsz arcp contract afn float %v226, %v165
  %v228 = fadd nsz arcp contract afn float %v227, %v167
  %v229 = fadd nsz arcp contract afn float %v228, %v169
  %v230 = fadd nsz arcp contract afn float %v229, %v171
  %v231 = fadd nsz arcp contract afn float %v230, %v173
  %v232 = fadd nsz arcp contract afn float %v231, %v175
  %v233 = fadd nsz arcp contract afn float %v232, %v177
  %v234 = fadd nsz arcp contract afn float %v233, %v179
  %v235 = fadd nsz arcp contract afn float %v234, %v181
  %v236 = fadd nsz arcp contract afn float %v235, %v183
  %v237 = fadd nsz arcp contract afn float %v236, %v185
  %v238 = fadd nsz arcp contract afn float %v237, %v187
  %v239 = fadd nsz arcp contract afn float %v238, %v189
  %v240 = fadd nsz arcp contract afn float %v239, %v191
  %v241 = fadd nsz arcp contract afn float %v240, %v193
  %v242 = fadd nsz arcp contract afn float %v241, %v195
  %v243 = fadd nsz arcp contract afn float %v242, %v197
  %v244 = fadd nsz arcp contract afn float %v243, %v199
  %v245 = fadd nsz arcp contract afn float %v244, %v201
  %v246 = fadd nsz arcp contract afn float %v245, %v203
  %v247 = fadd nsz arcp contract afn float %v246, %v205
  %v248 = fadd nsz arcp contract afn float %v247, %v207
  %v249 = fadd nsz arcp contract afn float %v248, %v209
  %v250 = fadd nsz arcp contract afn float %v249, %v211
  %v251 = fptrunc float %v250 to half
  %v252 = fcmp nsz arcp contract afn olt half 0.0, %v251
  %v253 = select i1 %v252, half %v251, half 0.0
  store half %v253, half* %v155
  br label %loop_footer_2
loop_footer_2:
  br label %loop_latch_2
loop_exit_2:
  br label %loop_footer_1
loop_footer_1:
  br label %loop_latch_1
loop_exit_1:
  ret void
}

; ---- the corpus's own main ----
@b1 = global [512 x float] zeroinitializer, align 64
@b3 = global [512 x float] zeroinitializer, align 64
@b0 = global [512 x i16] zeroinitializer, align 64
@b2 = global [512 x i16] zeroinitializer, align 64
@b4 = global [256 x i16] zeroinitializer, align 64
@.str = private unnamed_addr constant [9 x i8] c"%d %04x\0A\00", align 1

define noundef i32 @main() local_unnamed_addr {
  br label %1

1:                                                ; preds = %0, %1
  %2 = phi i64 [ 0, %0 ], [ %11, %1 ]
  %3 = trunc i64 %2 to i32
  %4 = mul i32 %3, 7
  %5 = urem i32 %4, 23
  %6 = add nsw i32 %5, -11
  %7 = sitofp i32 %6 to double
  %8 = fmul double %7, 1.250000e-01
  %9 = fptrunc double %8 to float
  %10 = getelementptr inbounds float, ptr @b1, i64 %2
  store float %9, ptr %10, align 4
  %11 = add nuw nsw i64 %2, 1
  %12 = icmp eq i64 %11, 512
  br i1 %12, label %14, label %1

13:                                               ; preds = %14
  tail call void @E_128_4(ptr noundef nonnull @b0, ptr noundef nonnull @b1)
  tail call void @E_128_4(ptr noundef nonnull @b2, ptr noundef nonnull @b3)
  tail call void @r_16_16_32(ptr noundef nonnull @b4, ptr noundef nonnull @b0, ptr noundef nonnull @b2)
  br label %27

14:                                               ; preds = %1, %14
  %15 = phi i64 [ %24, %14 ], [ 0, %1 ]
  %16 = trunc i64 %15 to i32
  %17 = mul i32 %16, 5
  %18 = urem i32 %17, 23
  %19 = add nsw i32 %18, -11
  %20 = sitofp i32 %19 to double
  %21 = fmul double %20, 1.250000e-01
  %22 = fptrunc double %21 to float
  %23 = getelementptr inbounds float, ptr @b3, i64 %15
  store float %22, ptr %23, align 4
  %24 = add nuw nsw i64 %15, 1
  %25 = icmp eq i64 %24, 512
  br i1 %25, label %13, label %14

26:                                               ; preds = %27
  ret i32 0

27:                                               ; preds = %13, %27
  %28 = phi i64 [ 0, %13 ], [ %34, %27 ]
  %29 = getelementptr inbounds i16, ptr @b4, i64 %28
  %30 = load i16, ptr %29, align 2
  %31 = zext i16 %30 to i32
  %32 = trunc nuw nsw i64 %28 to i32
  %33 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str, i32 noundef %32, i32 noundef %31)
  %34 = add nuw nsw i64 %28, 9
  %35 = icmp ult i64 %28, 247
  br i1 %35, label %27, label %26
}

declare noundef i32 @printf(ptr noundef readonly nocapture, ...) local_unnamed_addr
