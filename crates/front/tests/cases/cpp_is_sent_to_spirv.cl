template <typename T> T twice(T a) { return a + a; } // error: compile it to SPIR-V
