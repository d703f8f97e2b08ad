int signed_sum(int a) { return a + 1; } // ir: add v1, 1 [nsw]
uint unsigned_sum(uint a) { return a + 2; } // not ir: 2 [nsw]
int shift(int a, int n) { return a << n; } // ir: and v3, 31
int constant_shift(int a) { return a >> 33; } // ir: ashr v1, 1
float quotient(float a) { return a / 3; } // ir: [relaxed]
int read(volatile global int *p) { return *p; } // ir: [volatile]
ulong hash(ulong a) { return a * 0x9e3779b97f4a7c15ULL + 1; } // not ir: i128
