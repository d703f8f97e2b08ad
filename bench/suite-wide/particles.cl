typedef struct {
    float x, y, z;
} Vec;

typedef struct {
    Vec position, velocity;
    float mass, age;
} Particle;

static void bounce(float *position, float *velocity)
{
    if (fabs(*position) > 1) {
        *position = copysign(2.0f, *position) - *position;
        *velocity *= -0.8f;
    }
}

// One step of gravity and drag, in a box.
__kernel void advance(int n, __global const Particle *in, __global Particle *out, float dt)
{
    int i = get_global_id(0);
    if (i >= n)
        return;
    Particle p = in[i];
    Vec v = p.velocity;
    float keep = 1 - dt * sqrt(v.x * v.x + v.y * v.y + v.z * v.z) / p.mass;
    p.velocity = (Vec){v.x * keep, v.y * keep - 9.8f * dt, v.z * keep};
    p.position.x += p.velocity.x * dt;
    p.position.y += p.velocity.y * dt;
    p.position.z += p.velocity.z * dt;
    bounce(&p.position.x, &p.velocity.x);
    bounce(&p.position.y, &p.velocity.y);
    bounce(&p.position.z, &p.velocity.z);
    p.age += dt;
    out[i] = p;
}
