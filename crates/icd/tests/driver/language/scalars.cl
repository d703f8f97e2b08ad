#pragma OPENCL EXTENSION cl_khr_fp16 : enable
enum wide { BIG = 0x100000000, BIGGER };

KERNEL
    uchar byte = z + 200;
    CHECK(byte + byte == 400 && (byte += 100) == 44);
    CHECK((char)(z + 200) == -56 && -(uchar)(z + 1) == -1 && ~(ushort)z == -1);
    CHECK((z - 1 < 1u) == 0 && (z - 1L < 1u) == 1);
    CHECK((z - 7) / 2 == -3 && (z - 7) % 2 == -1 && (z - 7u) / 2 == 0x7ffffffc);
    CHECK(1 << (z + 33) == 2 && 1L << (z + 33) == 0x200000000 && (z - 8) >> 1 == -4);
    CHECK((uchar)1 << (z + 8) == 256);

    bool flag = z + 256;
    CHECK(flag == 1 && (bool)(z + 0.5f) && !(bool)(z * -1.0f));
    flag--;
    CHECK(!flag && (flag += 2) == 1 && (float)flag == 1.0f);

    int i = z + 7;
    CHECK((i *= 0.5f) == 3 && i++ == 3 && i == 4 && --i == 3);
    CHECK((int)(z - 2.9f) == -2 && (float)(z + 0xffffffffu) == 0x1p32f);
    CHECK((float)(z + 0x1000001000000001L) == 0x1.000002p60f && (float)0x1000001000000001L == 0x1.000002p60f);
    CHECK(z + 0.1 != 0.1f && (float)(z + 0.1) == 0.1f && (half)(z + 2049) == 2048.0h);
    float nan = NAN + z;
    CHECK(nan != nan && !(nan < 1) && !(nan >= 1) && !!nan);
    CHECK(as_uint(-(float)z) == 0x80000000 && as_uint(-0.0f) == 0x80000000);

    CHECK(BIGGER + z == 0x100000001 && '\xff' + z == -1 && "a\101\n"[z + 1] == 'A');
    CHECK((ulong)((z + 0xffffffffffffffffULL) * 16 >> 64) == 15);
    CHECK((ulong)((z + 0xffffffffffffffffULL) * 16) == 0xfffffffffffffff0);

    short row[4] = { 1, 2, 3, 4 }, *p = row + 3 + z;
    CHECK(p - row == 3 && row - p == -3 && p[z - 1] == 3 && *(p - (z + 2u)) == 2 && p > row);
END
