// options: CL3.0
global int counter;
global int *unknown = &counter + get_work_dim(); // error: must be constant
local int shared; // error: must be in global or constant memory

void helper(int *any, constant int *fixed) {
    local int scratch; // error: outermost scope of a kernel
    any = fixed; // error: the address spaces differ
    any = (int *)fixed; // error: the address spaces differ
    global int *narrow = any; // error: the address spaces differ
    narrow = (global int *)any;
    any = &counter;
    fixed[0] = 1; // error: cannot assign to an object of type 'constant int'
}

kernel void k(int *unplaced) {} // error: must be to global, constant or local memory
