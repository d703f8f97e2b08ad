#define AT(x, y, z) (((z) * ny + (y)) * nx + (x))

// The seven-point heat equation, with fixed faces.
__kernel void diffuse(int nx, int ny, int nz, __global const float *in, __global float *out)
{
    int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    if (x >= nx || y >= ny || z >= nz)
        return;
    float value = in[AT(x, y, z)];
    if (x > 0 && x < nx - 1 && y > 0 && y < ny - 1 && z > 0 && z < nz - 1)
        value = 0.4f * value + 0.1f * (in[AT(x - 1, y, z)] + in[AT(x + 1, y, z)] + in[AT(x, y - 1, z)] +
                                       in[AT(x, y + 1, z)] + in[AT(x, y, z - 1)] + in[AT(x, y, z + 1)]);
    out[AT(x, y, z)] = value;
}
