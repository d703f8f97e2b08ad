#include <stddef.h>

typedef long double real;

enum type { HALF, FLOAT, DOUBLE, TYPES };

struct format {
    const char *name;
    size_t bytes;
    int digits, min_exponent, max_exponent;
};

struct function {
    const char *name;
    // OpenCL C over `T x, y` and `int n`, with `T t` and `int i` for results through a pointer.
    const char *expression;
    real (*reference)(real x, real y, int n);
    // The specification's limit in ULP. Zero asks for the correctly rounded result.
    double limit[TYPES];
};

extern const struct function functions[];
extern const size_t function_count;

// Evaluates the function on the first device of the first platform.
void evaluate(const struct function *function, const struct format *format, size_t count,
              const void *x, const void *y, const int *n, void *results);
