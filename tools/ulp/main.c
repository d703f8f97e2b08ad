// Measures the worst error of each math builtin, and fails if one is past its limit.
//
//     cc -O2 tools/ulp/*.c -o target/ulp -lOpenCL -lm
//     oxcl exec -- target/ulp SAMPLES [FUNCTION...]
//
// It prints a Markdown table, and the arguments of each failure on the standard error.
#include "ulp.h"

#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct format formats[TYPES] = {
    {"half", 2, 11, -14, 15},
    {"float", 4, 24, -126, 127},
    {"double", 8, 53, -1022, 1023},
};

static real load(enum type type, const void *values, size_t i) {
    return type == HALF    ? (real)((const _Float16 *)values)[i]
           : type == FLOAT ? ((const float *)values)[i]
                           : ((const double *)values)[i];
}

static void store(enum type type, void *values, size_t i, real value) {
    if (type == HALF)
        ((_Float16 *)values)[i] = (_Float16)value;
    else if (type == FLOAT)
        ((float *)values)[i] = (float)value;
    else
        ((double *)values)[i] = (double)value;
}

static real rounded(enum type type, real value) {
    union { _Float16 h; float f; double d; } cell;
    store(type, &cell, 0, value);
    return load(type, &cell, 0);
}

static real between(real low, real high) {
    return low + (high - low) * (drand48() + drand48() * 0x1p-48L);
}

static real either_sign(real value) {
    return lrand48() & 1 ? value : -value;
}

// Arguments where implementations go wrong. Neighbours differ in kind, and so do the SIMD lanes.
static real random_argument(const struct format *format) {
    real least = format->min_exponent - format->digits;
    switch (lrand48() % 8) {
    case 0: return either_sign(exp2l(between(least, format->max_exponent + 1)));
    case 1: return either_sign(exp2l(between(-format->digits, format->digits)));
    case 2: return between(least, -least) * between(0, 1);
    case 3: return between(-12, 12);
    case 4: return 1 + either_sign(exp2l(between(-format->digits, 0)));
    case 5: return rintl(exp2l(between(0, format->digits))) * acosl(0);
    case 6: return rintl(between(-400, 400)) / 2 + (lrand48() & 1) * either_sign(exp2l(between(-format->digits, 0)));
    default: return between(-2, 2);
    }
}

// The first samples are all pairs of special values. Of the rest, a third pair x with a power that
// brings the result anywhere up to the ends of the range.
static void fill(enum type type, size_t count, void *x, void *y, int *n) {
    const struct format *format = &formats[type];
    const real ulp = ldexpl(1, 1 - format->digits), normal = ldexpl(1, format->min_exponent);
    const real special[] = {0, normal * ulp, normal, 0.5, 1 - ulp / 2, 1, 1 + ulp, 1.5, 2, 3, 1 / ulp + 1,
                            ldexpl(2 - ulp, format->max_exponent), INFINITY, NAN};
    const int powers[] = {0, 1, 2, 3, 4, 5, 7, 8, 9, 127, 128, 1024, INT_MAX - 1, INT_MAX};
    const size_t kinds = 2 * sizeof special / sizeof *special;
    srand48(1);
    for (size_t i = 0; i < count; i++) {
        real first = rounded(type, random_argument(format)), second = random_argument(format);
        if (i % 3 == 0)
            second = between(format->min_exponent - format->digits, format->max_exponent + 1) / log2l(fabsl(first));
        n[i] = fabsl(second) < INT_MAX ? (int)second : INT_MIN;
        if (i < kinds * kinds) {
            size_t row = i / kinds, column = i % kinds;
            first = row % 2 ? -special[row / 2] : special[row / 2];
            second = column % 2 ? -special[column / 2] : special[column / 2];
            n[i] = column % 2 ? -powers[column / 2] : powers[column / 2];
        }
        store(type, x, i, first);
        store(type, y, i, second);
    }
}

// `prescribed` is for the special arguments whose results allow no error.
static double ulp_error(enum type type, real got, real exact, bool prescribed) {
    const struct format *format = &formats[type];
    if (isnan(got) || isnan(exact))
        return isnan(got) && isnan(exact) ? 0 : NAN;
    if (isinf(exact) || exact == 0)
        return got == exact && !signbit(got) == !signbit(exact) ? 0 : NAN;
    if (prescribed && got != exact)
        return NAN;
    if (isinf(got) && got == rounded(type, exact))
        return 0;
    if (isinf(got))
        got = copysignl(ldexpl(1, format->max_exponent + 1), got);
    int exponent = ilogbl(exact) < format->min_exponent ? format->min_exponent : ilogbl(exact);
    return (double)fminl(ldexpl(fabsl(got - exact), format->digits - 1 - exponent), DBL_MAX);
}

struct samples {
    void *x, *y, *results;
    int *n;
};

// Prints the function's cell of the table, and returns whether it is within its limit.
static bool measure(const struct function *function, enum type type, size_t count, const struct samples *s) {
    double limit = function->limit[type], worst = 0;
    if (limit < 0) {
        printf(" |");
        return true;
    }
    evaluate(function, &formats[type], count, s->x, s->y, s->n, s->results);
    size_t failures = 0;
    for (size_t i = 0; i < count; i++) {
        real x = load(type, s->x, i), y = load(type, s->y, i), got = load(type, s->results, i);
        real exact = function->reference(x, y, s->n[i]);
        bool prescribed = (x == 0 || isinf(x)) && fabsl(exact) == 1;
        double error = ulp_error(type, got, limit == 0 ? rounded(type, exact) : exact, prescribed);
        worst = fmax(worst, error);
        if (!(error <= limit) && failures++ < 3)
            fprintf(stderr, "%s %s: x = %a, y = %a, n = %d gives %a, not %La\n", formats[type].name,
                    function->expression, (double)x, (double)y, s->n[i], (double)got, exact);
    }
    printf(failures ? " **failed**" : "");
    printf(isinf(limit) ? " %.3g |" : " %.3g (%g) |", ceil(worst * 100) / 100, limit);
    return failures == 0;
}

static bool is_chosen(const char *name, char **chosen) {
    bool found = *chosen == NULL;
    for (; *chosen; chosen++)
        found |= strcmp(*chosen, name) == 0;
    return found;
}

int main(int argc, char **argv) {
    size_t count = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
    if (count == 0) {
        fprintf(stderr, "usage: %s SAMPLES [FUNCTION...]\n", argv[0]);
        return 2;
    }
    struct samples samples[TYPES];
    for (enum type type = HALF; type < TYPES; type++) {
        struct samples *s = &samples[type];
        size_t bytes = formats[type].bytes;
        *s = (struct samples){calloc(count, bytes), calloc(count, bytes), calloc(count, bytes), calloc(count, sizeof(int))};
        if (!s->x || !s->y || !s->results || !s->n) {
            fprintf(stderr, "no memory for %zu samples\n", count);
            return 2;
        }
        fill(type, count, s->x, s->y, s->n);
    }

    bool passed = true;
    printf("| Function | `half` | `float` | `double` |\n| --- | --- | --- | --- |\n");
    for (const struct function *function = functions; function < functions + function_count; function++) {
        if (!is_chosen(function->name, argv + 2))
            continue;
        printf("| `%s` |", function->name);
        for (enum type type = HALF; type < TYPES; type++)
            passed &= measure(function, type, count, &samples[type]);
        printf("\n");
    }
    return !passed;
}
