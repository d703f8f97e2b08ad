typedef struct {
    float4 shape; // centre and radius
    float4 color;
} Sphere;

// The nearest sphere along the ray, or -1.
static int intersect(__constant Sphere *spheres, int count, float3 origin, float3 direction, float *distance)
{
    int nearest = -1;
    *distance = INFINITY;
    for (int s = 0; s < count; s++) {
        float3 offset = spheres[s].shape.xyz - origin;
        float along = dot(offset, direction);
        float inside = spheres[s].shape.w * spheres[s].shape.w - dot(offset, offset) + along * along;
        if (inside < 0)
            continue;
        float t = along - sqrt(inside);
        if (t > 1e-2f && t < *distance) {
            *distance = t;
            nearest = s;
        }
    }
    return nearest;
}

__kernel void render(int size, __constant Sphere *spheres, int count, __global float4 *image)
{
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= size || y >= size)
        return;
    float3 direction = normalize((float3)((x + 0.5f) / size - 0.5f, (y + 0.5f) / size - 0.5f, 1));
    float4 color = 0;
    float distance;
    int hit = intersect(spheres, count, 0, direction, &distance);
    if (hit >= 0) {
        float3 point = distance * direction, light = (float3)(0.6f, 0, -0.8f);
        float facing = fmax(dot(normalize(point - spheres[hit].shape.xyz), light), 0);
        if (facing > 0 && intersect(spheres, count, point, light, &distance) >= 0)
            facing = 0;
        color = spheres[hit].color * (0.1f + facing) + pow(facing, 20.0f);
    }
    image[y * size + x] = color;
}
