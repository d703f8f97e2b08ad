// Each mistake is reported once, and checking goes on after it.
struct point {
    flaot x; // error: unknown type name 'flaot'
    float y;
};

flaot helper(int a) { return a; } // error: unknown type name 'flaot'

kernel void k(global int *out) {
    itn count = 3; // error: unknown type name 'itn'
    out[0] = count + helper(1);
    if (missing > 0) { // error: undeclared identifier 'missing'
        out[1] = "text"; // error: cannot convert 'constant char *' to 'int'
    } else {
        out[2] = (1 + ; // error: expected an expression, not ';'
    }
    for (int i = 0; i < absent; i++) // error: undeclared identifier 'absent'
        out[3] = *1; // error: expected a pointer, not 'int'
    int table[2] = { 1, wrong }; // error: undeclared identifier 'wrong'
    out[4] = table[0] // error: expected ';' after this
    goto nowhere; // error: undeclared label 'nowhere'
}

kernel int second(void) { return 0; } // error: a kernel must return void
