float weight(int row, int column) {
    const float weights[2][2] = { { 1, 2 }, { 3, 4 } }; // ir: var @weights constant
    return weights[row][column]; // ir: constant* = ptradd
}

float scaled(float scale, int index) {
    const float own[2] = { scale, 2 }; // not ir: var @own
    return own[index];
}
