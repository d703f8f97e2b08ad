// Measures the rows of the vectorizer's cost table on this CPU, in cycles: cc -O2 -march=native costs.c && ./a.out
//
// A cycle is taken to be the time of one dependent addition of general registers. Each figure is the best of many short runs.
#include <immintrin.h>
#include <stdio.h>
#include <time.h>

#ifdef __AVX512F__
typedef __m512 vector;
#define LANES 16
#define V(operation) _mm512_##operation
#define GATHER(indices) _mm512_i32gather_ps(indices, table, 4)
#define BITS(x) _mm512_castps_si512(x)
#define FLOATS(x) _mm512_castsi512_ps(x)
#else
typedef __m256 vector;
#define LANES 8
#define V(operation) _mm256_##operation
#define GATHER(indices) _mm256_i32gather_ps(table, indices, 4)
#define BITS(x) _mm256_castps_si256(x)
#define FLOATS(x) _mm256_castsi256_ps(x)
#endif

enum { TRIPS = 2000, RUNS = 200 };

static float table[1024];

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

// The nanoseconds of one step from `x` to `x`, with so many independent chains.
#define TIME(chains, start, step)                                   \
    ({                                                              \
        double best = 1e30;                                         \
        for (int run = 0; run < RUNS; run++) {                      \
            vector all[chains], one = V(set1_ps)(1);                \
            __asm__ volatile("" : "+v"(one));                       \
            for (int chain = 0; chain < chains; chain++)            \
                all[chain] = V(set1_ps)(start);                     \
            double begin = now();                                   \
            for (int trip = 0; trip < TRIPS; trip++) {              \
                _Pragma("GCC unroll 12")                            \
                for (int index = 0; index < 12; index++) {          \
                    vector x = all[index % chains];                 \
                    __asm__ volatile("" : "+v"(x));                 \
                    x = step;                                       \
                    __asm__ volatile("" : "+v"(x));                 \
                    all[index % chains] = x;                        \
                }                                                   \
            }                                                       \
            double time = (now() - begin) / (12 * TRIPS);           \
            best = time < best ? time : best;                       \
        }                                                           \
        best;                                                       \
    })

#define ROW(name, start, step) \
    printf("%-14s%8.2f%9.1f\n", name, TIME(12, start, step) / cycle, TIME(1, start, step) / cycle)

int main(void)
{
    long sum = 1;
    double cycle = TIME(1, 0, ({ __asm__ volatile("add %0, %0" : "+r"(sum)); x; }));
    printf("%d lanes at %.2f GHz\n%-14s%8s%9s\n", LANES, 1 / cycle, "", "issue", "latency");
    ROW("simple", 0, FLOATS(V(add_epi32)(BITS(x), BITS(one))));
    ROW("float", 0, V(fmadd_ps)(x, one, one));
    ROW("multiply", 1, FLOATS(V(mullo_epi32)(BITS(x), BITS(one))));
    ROW("divide", 1.7f, V(div_ps)(one, x));
    ROW("square_root", 1, V(sqrt_ps)(x));
    ROW("gather", 0, GATHER(BITS(x)));
    return 0;
}
