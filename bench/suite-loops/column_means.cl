// The weighted mean of each column of a table: few work-items, each with a long loop.
__kernel void column_means(int rows, int columns, __global const float *table, __global const float *weights,
                           __global float *means)
{
    int column = get_global_id(0);
    if (column >= columns)
        return;
    float sum = 0.0f;
    for (int row = 0; row < rows; row++)
        sum += weights[row] * table[row * columns + column];
    means[column] = sum / rows;
}
