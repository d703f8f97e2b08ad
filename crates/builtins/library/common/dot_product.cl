// Integer dot products: cl_khr_integer_dot_product and the cl_arm_integer_dot_product_* extensions.

// A sum of four products of bytes is far from overflow, whatever their signs.
static int sum_of_products(int4 a, int4 b) {
    int4 products = a * b;
    return (products.x + products.y) + (products.z + products.w);
}

#define DOT_OF_BYTES(a, b) sum_of_products(convert_int4(a), convert_int4(b))

uint dot(uchar4 a, uchar4 b) { return DOT_OF_BYTES(a, b); }
int dot(char4 a, char4 b) { return DOT_OF_BYTES(a, b); }
int dot(uchar4 a, char4 b) { return DOT_OF_BYTES(a, b); }
int dot(char4 a, uchar4 b) { return dot(b, a); }

uint dot_acc_sat(uchar4 a, uchar4 b, uint sum) { return add_sat(dot(a, b), sum); }
int dot_acc_sat(char4 a, genint b, int sum) { return add_sat(dot(a, b), sum); }
int dot_acc_sat(uchar4 a, char4 b, int sum) { return add_sat(dot(a, b), sum); }

uint dot_4x8packed_uu_uint(uint a, uint b) { return dot(as_uchar4(a), as_uchar4(b)); }
int dot_4x8packed_ss_int(uint a, uint b) { return dot(as_char4(a), as_char4(b)); }
int dot_4x8packed_us_int(uint a, uint b) { return dot(as_uchar4(a), as_char4(b)); }
int dot_4x8packed_su_int(uint a, uint b) { return dot(as_char4(a), as_uchar4(b)); }

uint dot_acc_sat_4x8packed_uu_uint(uint a, uint b, uint sum) { return add_sat(dot_4x8packed_uu_uint(a, b), sum); }
int dot_acc_sat_4x8packed_ss_int(uint a, uint b, int sum) { return add_sat(dot_4x8packed_ss_int(a, b), sum); }
int dot_acc_sat_4x8packed_us_int(uint a, uint b, int sum) { return add_sat(dot_4x8packed_us_int(a, b), sum); }
int dot_acc_sat_4x8packed_su_int(uint a, uint b, int sum) { return add_sat(dot_4x8packed_su_int(a, b), sum); }

uint arm_dot(uchar4 a, uchar4 b) { return dot(a, b); }
int arm_dot(char4 a, char4 b) { return dot(a, b); }

// These wrap, so they add as unsigned numbers.
uint arm_dot_acc(uchar4 a, uchar4 b, uint sum) { return dot(a, b) + sum; }
int arm_dot_acc(char4 a, char4 b, int sum) { return (uint)dot(a, b) + sum; }
uint arm_dot_acc(ushort2 a, ushort2 b, uint sum) { return (uint)a.x * b.x + (uint)a.y * b.y + sum; }
int arm_dot_acc(short2 a, short2 b, int sum) { return (uint)a.x * b.x + (uint)a.y * b.y + sum; }

uint arm_dot_acc_sat(uchar4 a, uchar4 b, uint sum) { return dot_acc_sat(a, b, sum); }
int arm_dot_acc_sat(char4 a, char4 b, int sum) { return dot_acc_sat(a, b, sum); }
