constant int4 table[2] = { (int4)(1, 2, 3, 4), 7 };

KERNEL
    int4 v = (int4)(z + 1, (int2)(2, 3), 4);
    CHECK(all(v.wzyx == (int4)(4, 3, 2, 1)) && v.hi.x == 3 && v.odd.y == 4 && v[z + 1] == 2);
    v.xy = v.yx;
    v.hi.yx += (int2)(10, 20);
    v.lo[z] = 5;
    CHECK(all(v == (int4)(5, 1, 23, 14)));
    CHECK(all((v > 4) == (int4)(-1, 0, -1, -1)) && all(!(v - 1) == (int4)(0, -1, 0, 0)));
    CHECK(all((v - 5 && v - 1) == (int4)(0, 0, -1, -1)));
    CHECK(all((v - 5 ? 1 : 2) == (int4)(2, 1, 2, 2)));
    CHECK(all((int4)(bool)(z + 2) == -1) && all((int4)((bool)(z + 2)) == 1) && (v + (bool)(z + 2)).x == 6);

    uchar4 bytes = (uchar4)(200 + z);
    CHECK(all(bytes + bytes == (uchar)144) && all(bytes << 9 == (uchar)144) && sizeof(bytes < bytes) == 4);
    CHECK(as_uint((uchar4)(1, 2, 3, z + 4)) == 0x04030201 && as_short2(z + 0x00020001).y == 2);

    float3 three[2] = { (float3)(1, 2, 3) + z, (float3)(4) };
    three[z].hi = (float2)(9, 8);
    CHECK(three[0].z == 9 && three[1].x == 4 && as_float4(three[z]).y == 2 && as_int3(v).z == 23);
    CHECK(all(__builtin_convertvector(v, float4) * 0.5f == (float4)(2.5f, 0.5f, 11.5f, 7)));
    CHECK(table[z].w == 4 && table[z + 1].z == 7);

    local int4 shared;
    shared = 0;
    shared.wx = (int2)(1, 2);
    shared[z + 2]--;
    CHECK(all(shared == (int4)(2, 0, -1, 1)));
END
