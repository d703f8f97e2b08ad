// The types and builtins that random kernels use, for Clang on the host. One work-item runs at a time.

#define BUILTIN static inline __attribute__((overloadable))

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong, size_t, uintptr_t;

// In groups.c.
size_t get_global_id(uint), get_local_id(uint), get_group_id(uint), get_global_offset(uint);
size_t get_global_size(uint), get_local_size(uint), get_enqueued_local_size(uint), get_num_groups(uint);
size_t get_work_dim(void), get_global_linear_id(void), get_local_linear_id(void), group_items(void);
size_t get_sub_group_id(void), get_sub_group_local_id(void), get_sub_group_size(void);
size_t get_num_sub_groups(void), sub_group_start(void);
void barrier(uint), offer(ulong);
bool has_offered(size_t);
ulong offer_of(size_t);
uint read_channel(global void *, int, int, size_t);
void write_channel(global void *, int, int, size_t, uint);

#define CLK_LOCAL_MEM_FENCE 1
#define CLK_GLOBAL_MEM_FENCE 2
#define mem_fence(flags)
#define as_uint(x) __builtin_astype(x, uint)

#define INTEGER(T, U, LEAST, MOST)                                                       \
  BUILTIN T min(T a, T b) { return a < b ? a : b; }                                      \
  BUILTIN T max(T a, T b) { return a > b ? a : b; }                                      \
  BUILTIN T popcount(T a) { return __builtin_popcountl((U)a); }                          \
  BUILTIN T clz(T a) { return __builtin_clzg((U)a, (int)(8 * sizeof a)); }               \
  BUILTIN T mul_hi(T a, T b) { return (unsigned __int128)a * b >> 8 * sizeof a; }        \
  BUILTIN T add_sat(T a, T b) {                                                          \
    T sum;                                                                               \
    return __builtin_add_overflow(a, b, &sum) ? (b < 0 ? LEAST : MOST) : sum;            \
  }                                                                                      \
  BUILTIN T rotate(T a, T b) {                                                           \
    uint bits = 8 * sizeof a, count = (U)b % bits;                                       \
    return count == 0 ? a : (U)a << count | (U)a >> (bits - count);                      \
  }                                                                                      \
  BUILTIN T convert_##T##_sat(double x) {                                                \
    return x != x ? 0 : x <= (double)LEAST ? LEAST : x >= (double)MOST ? MOST : (T)x;    \
  }
INTEGER(char, uchar, -128, 127)
INTEGER(uchar, uchar, 0, 255)
INTEGER(short, ushort, -32768, 32767)
INTEGER(ushort, ushort, 0, 65535)
INTEGER(int, uint, (int)0x80000000, 0x7fffffff)
INTEGER(uint, uint, 0, 0xffffffff)
INTEGER(long, ulong, (long)(1ul << 63), (long)(~0ul >> 1))
INTEGER(ulong, ulong, 0, ~0ul)

#define fabs __builtin_elementwise_abs
#define floor __builtin_elementwise_floor
#define fma __builtin_elementwise_fma

#define EACH_LANE(N, statement) for (int i = 0; i < N; i++) statement
#define VECTOR(T, N)                                                                               \
  typedef T T##N __attribute__((ext_vector_type(N)));                                              \
  BUILTIN T##N vload##N(size_t at, const T *p) { T##N v; EACH_LANE(N, v[i] = p[at * N + i]); return v; } \
  BUILTIN void vstore##N(T##N v, size_t at, T *p) { EACH_LANE(N, p[at * N + i] = v[i]); }
#define INTEGER_VECTOR(T, N)                                                                       \
  VECTOR(T, N)                                                                                     \
  BUILTIN T##N max(T##N a, T##N b) { EACH_LANE(N, a[i] = max(a[i], b[i])); return a; }             \
  BUILTIN T##N add_sat(T##N a, T##N b) { EACH_LANE(N, a[i] = add_sat(a[i], b[i])); return a; }
#define EACH_LENGTH(define, T) define(T, 2) define(T, 3) define(T, 4) define(T, 8)
EACH_LENGTH(INTEGER_VECTOR, uchar)
EACH_LENGTH(INTEGER_VECTOR, ushort)
EACH_LENGTH(INTEGER_VECTOR, uint)
EACH_LENGTH(INTEGER_VECTOR, ulong)
EACH_LENGTH(VECTOR, float)
VECTOR(int, 2)

#define UPDATE(T, name, new) BUILTIN T atomic_##name(T *p, T x) { T old = *p; *p = new; return old; }
#define ATOMICS(T)                                                                       \
  UPDATE(T, add, old + x) UPDATE(T, sub, old - x) UPDATE(T, xchg, x)                     \
  UPDATE(T, and, old & x) UPDATE(T, or, old | x) UPDATE(T, xor, old ^ x)                 \
  UPDATE(T, min, min(old, x)) UPDATE(T, max, max(old, x))
ATOMICS(uint)
ATOMICS(ulong)
BUILTIN uint atomic_cmpxchg(uint *p, uint expected, uint x) { return *p == expected ? atomic_xchg(p, x) : *p; }
#define atomic_uint uint
#define atomic_ulong ulong
#define atomic_load_explicit(p, ...) (*(p))
#define atomic_store_explicit(p, x, ...) atomic_xchg(p, x)
#define atomic_exchange_explicit(p, x, ...) atomic_xchg(p, x)
#define atomic_fetch_add_explicit(p, x, ...) atomic_add(p, x)
#define atomic_fetch_sub_explicit(p, x, ...) atomic_sub(p, x)
#define atomic_fetch_and_explicit(p, x, ...) atomic_and(p, x)
#define atomic_fetch_or_explicit(p, x, ...) atomic_or(p, x)
#define atomic_fetch_xor_explicit(p, x, ...) atomic_xor(p, x)
#define atomic_fetch_min_explicit(p, x, ...) atomic_min(p, x)
#define atomic_fetch_max_explicit(p, x, ...) atomic_max(p, x)

#define read_only
#define write_only
#define image2d_t global void *
#define sampler_t int
BUILTIN uint4 read_imageui(image2d_t image, int2 at) {
  uint4 texel;
  EACH_LANE(4, texel[i] = read_channel(image, at.x, at.y, i));
  return texel;
}
BUILTIN uint4 read_imageui(image2d_t image, sampler_t sampler, int2 at) { return read_imageui(image, at); }
BUILTIN void write_imageui(image2d_t image, int2 at, uint4 texel) {
  EACH_LANE(4, write_channel(image, at.x, at.y, i, texel[i]));
}

// Combines `start` with what the other work-items from `first` up to `end` offer.
#define COMBINE(T, name, op, start, first, end)                                          \
  BUILTIN T name(T x) {                                                                  \
    offer(x);                                                                            \
    T result = start;                                                                    \
    for (size_t i = first; i < end; i++)                                                 \
      if (has_offered(i) && i != get_local_linear_id()) result = op(result, (T)offer_of(i)); \
    return result;                                                                       \
  }
#define add(a, b) (a + b)
#define REDUCE_AND_SCAN(T, among, op, first, end)                                        \
  COMBINE(T, among##_reduce_##op, op, x, first, end)                                     \
  COMBINE(T, among##_scan_inclusive_##op, op, x, first, get_local_linear_id())
#define EACH_TYPE(define, ...) \
  define(int, __VA_ARGS__) define(uint, __VA_ARGS__) define(long, __VA_ARGS__) define(ulong, __VA_ARGS__)
#define either(a, b) (a || b)
#define COLLECTIVES(among, first, end)                                                   \
  EACH_TYPE(REDUCE_AND_SCAN, among, add, first, end)                                     \
  EACH_TYPE(REDUCE_AND_SCAN, among, min, first, end)                                     \
  EACH_TYPE(REDUCE_AND_SCAN, among, max, first, end)                                     \
  COMBINE(uint, among##_scan_exclusive_add, add, 0, first, get_local_linear_id())        \
  COMBINE(int, among##_any, either, x, first, end)
COLLECTIVES(work_group, 0, group_items())
COLLECTIVES(sub_group, sub_group_start(), sub_group_start() + get_sub_group_size())
COLLECTIVES(sub_group_non_uniform, sub_group_start(), sub_group_start() + get_sub_group_size())

#define SHUFFLE(T, ...) \
  BUILTIN T sub_group_shuffle(T x, uint lane) { offer(x); return offer_of(sub_group_start() + lane); }
EACH_TYPE(SHUFFLE)

BUILTIN uint4 sub_group_ballot(int vote) {
  offer(vote != 0);
  uint4 votes = 0;
  EACH_LANE(get_sub_group_size(), {
    votes.x |= (has_offered(sub_group_start() + i) && offer_of(sub_group_start() + i)) << i;
  })
  return votes;
}
