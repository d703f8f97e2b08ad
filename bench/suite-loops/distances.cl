// The squared distance between each pair of points, whose coordinates lie in rows.
__kernel void distances(int points, int axes, __global const float *coordinates, __global float *squares)
{
    int to = get_global_id(0), from = get_global_id(1);
    if (to >= points || from >= points)
        return;
    float sum = 0.0f;
    for (int axis = 0; axis < axes; axis++) {
        float gap = coordinates[to * axes + axis] - coordinates[from * axes + axis];
        sum += gap * gap;
    }
    squares[from * points + to] = sum;
}
