#define M_PI 3.14159265f // warning: macro 'M_PI' is redefined
#define SAME (1 + 2)
#define SAME (1  +  2)
#warning look here // warning: look here

kernel void k(global int *ints, const global int *fixed) {
    global float *floats = ints; // warning: mixes pointers to different types
    ints = fixed; // warning: discards qualifiers
    int two[2] = { 1, 2, 3 }; // warning: too many elements
}
