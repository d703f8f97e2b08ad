; Reserves a record in ROCm's printf buffer, or gives null if it is full. The buffer is the hidden argument at
; offset 72. It starts with two words: the bytes that records take so far, and its own size.
define internal ptr addrspace(1) @__printf_alloc(i32 %bytes) alwaysinline nounwind {
start:
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %argument = getelementptr i8, ptr addrspace(4) %hidden, i64 72
  %buffer = load ptr addrspace(1), ptr addrspace(4) %argument, align 8
  %size.at = getelementptr i8, ptr addrspace(1) %buffer, i64 4
  %size = load i32, ptr addrspace(1) %size.at, align 4
  br label %check

; The first guess of what is used is nothing. A failed exchange gives the truth.
check:
  %used = phi i32 [0, %start], [%seen, %claim]
  %end = add i32 %used, %bytes
  %needed = add i32 %end, 8
  %fits = icmp ule i32 %needed, %size
  br i1 %fits, label %claim, label %full

claim:
  %outcome = cmpxchg ptr addrspace(1) %buffer, i32 %used, i32 %end syncscope("agent") monotonic monotonic, align 4
  %seen = extractvalue {i32, i1} %outcome, 0
  %claimed = extractvalue {i32, i1} %outcome, 1
  br i1 %claimed, label %done, label %check

done:
  %records = getelementptr i8, ptr addrspace(1) %buffer, i64 8
  %record = getelementptr i8, ptr addrspace(1) %records, i32 %used
  ret ptr addrspace(1) %record

full:
  ret ptr addrspace(1) null
}
