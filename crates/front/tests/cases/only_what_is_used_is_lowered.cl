static int unused(void) { return 1; } // not ir: unused
static constant int idle[] = { 1 }; // not ir: idle
static int used(void) { return 2; }
kernel void k(global int *out) { *out = used(); } // ir: @used() -> i32 internal
