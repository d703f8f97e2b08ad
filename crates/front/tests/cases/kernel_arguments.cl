// options: CL2.0
typedef struct { int a; long b; } pair;
enum mode { FAST };
kernel __attribute__((reqd_work_group_size(8, 4, 1), vec_type_hint(uint4))) void k(
    const global unsigned int *restrict in, // ir: name "in" type "uint*" [const restrict]
    pair both, // ir: name "both" type "pair"
    enum mode mode, // ir: type "enum mode"
    write_only image2d_t picture, // ir: type "image2d_t"
    read_only pipe float4 packets) // ir: type "float4"
{} // not ir: uniform_groups
