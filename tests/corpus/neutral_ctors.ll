; ModuleID = 'neutral_ctors.c'
source_filename = "neutral_ctors.c"

@state = global i32 0, align 4
@.str = private unnamed_addr constant [12 x i8] c"ctor %d %d\0A\00", align 1
@.str.1 = private unnamed_addr constant [12 x i8] c"dtor %d %d\0A\00", align 1
@.str.2 = private unnamed_addr constant [9 x i8] c"main %d\0A\00", align 1
@llvm.global_ctors = appending global [4 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 2000, ptr @c2000, ptr null }, { i32, ptr, ptr } { i32 65535, ptr @c65535, ptr null }, { i32, ptr, ptr } { i32 101, ptr @c101, ptr null }, { i32, ptr, ptr } { i32 300, ptr @c300, ptr null }]
@llvm.global_dtors = appending global [4 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 300, ptr @d300, ptr null }, { i32, ptr, ptr } { i32 65535, ptr @d65535, ptr null }, { i32, ptr, ptr } { i32 101, ptr @d101, ptr null }, { i32, ptr, ptr } { i32 2000, ptr @d2000, ptr null }]

define internal void @c2000() #0 {
  %1 = load volatile i32, ptr @state, align 4
  %2 = mul nsw i32 %1, 3
  %3 = add nsw i32 %2, 2000
  store volatile i32 %3, ptr @state, align 4
  %4 = load volatile i32, ptr @state, align 4
  %5 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str, i32 noundef 2000, i32 noundef %4)
  ret void
}

declare noundef i32 @printf(ptr noundef readonly nocapture, ...) local_unnamed_addr #1

define internal void @c65535() #0 {
  %1 = load volatile i32, ptr @state, align 4
  %2 = mul nsw i32 %1, 3
  %3 = add nsw i32 %2, 65535
  store volatile i32 %3, ptr @state, align 4
  %4 = load volatile i32, ptr @state, align 4
  %5 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str, i32 noundef 65535, i32 noundef %4)
  ret void
}

define internal void @c101() #0 {
  %1 = load volatile i32, ptr @state, align 4
  %2 = mul nsw i32 %1, 3
  %3 = add nsw i32 %2, 101
  store volatile i32 %3, ptr @state, align 4
  %4 = load volatile i32, ptr @state, align 4
  %5 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str, i32 noundef 101, i32 noundef %4)
  ret void
}

define internal void @c300() #0 {
  %1 = load volatile i32, ptr @state, align 4
  %2 = mul nsw i32 %1, 3
  %3 = add nsw i32 %2, 300
  store volatile i32 %3, ptr @state, align 4
  %4 = load volatile i32, ptr @state, align 4
  %5 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str, i32 noundef 300, i32 noundef %4)
  ret void
}

define internal void @d300() #0 {
  %1 = load volatile i32, ptr @state, align 4
  %2 = add nsw i32 %1, -300
  store volatile i32 %2, ptr @state, align 4
  %3 = load volatile i32, ptr @state, align 4
  %4 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.1, i32 noundef 300, i32 noundef %3)
  ret void
}

define internal void @d65535() #0 {
  %1 = load volatile i32, ptr @state, align 4
  %2 = add nsw i32 %1, -65535
  store volatile i32 %2, ptr @state, align 4
  %3 = load volatile i32, ptr @state, align 4
  %4 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.1, i32 noundef 65535, i32 noundef %3)
  ret void
}

define internal void @d101() #0 {
  %1 = load volatile i32, ptr @state, align 4
  %2 = add nsw i32 %1, -101
  store volatile i32 %2, ptr @state, align 4
  %3 = load volatile i32, ptr @state, align 4
  %4 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.1, i32 noundef 101, i32 noundef %3)
  ret void
}

define internal void @d2000() #0 {
  %1 = load volatile i32, ptr @state, align 4
  %2 = add nsw i32 %1, -2000
  store volatile i32 %2, ptr @state, align 4
  %3 = load volatile i32, ptr @state, align 4
  %4 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.1, i32 noundef 2000, i32 noundef %3)
  ret void
}

define noundef i32 @main() local_unnamed_addr #0 {
  %1 = load volatile i32, ptr @state, align 4
  %2 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.2, i32 noundef %1)
  ret i32 0
}

attributes #0 = { nofree nounwind }
attributes #1 = { nofree nounwind }
