typedef struct { char tag; int values[3]; } record;
typedef struct __attribute__((packed)) { char tag; long wide[2]; } tight;
typedef union { uint word; struct { ushort low, high; }; uchar bytes[4]; } parts;

constant record records[] = { [1] = { 'b', { [1] = 5, 6 } }, 'c', 7, 8 };
constant parts halves[] = { { .low = 1, .high = 2 }, { ~0u }, [1].high = 5 };
constant char *constant names[] = { "zero", "one" + 1 };
constant int *constant middle = &records[2].values[1];

record changed(record copy, int value) {
    copy.values[0] = value;
    return copy;
}

record reversed(const record *from) {
    return (record){ from->tag, { from->values[2], from->values[1], from->values[0] } };
}

#define TEN(n) n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, n + 7, n + 8, n + 9

KERNEL
    CHECK(sizeof records == 48 && records[z].tag == 0 && records[z + 1].values[2] == 6);
    CHECK(records[z + 2].values[2] == 0 && *middle == 8 && names[z + 1][0] == 'n');

    record first = records[z + 1], second = changed(first, 9);
    CHECK(first.values[0] == 0 && second.values[0] == 9 && changed(second, 1).values[z + 1] == 5);
    second = reversed(&second);
    CHECK(second.values[0] == 6 && second.values[2] == 9);
    CHECK((z ? first : second).values[0] == 6 && (first = second).values[2] == 9);

    record again = { .values = { 1, 2, 3 }, .values = { [1] = z + 4 } };
    CHECK(again.values[0] == 0 && again.values[1] == 4 && again.values[2] == 0);

    tight packed[2] = { { 1, { 2, 3 } }, { 4, { 5, 6 } } };
    packed[z + 1].wide[z] += 1L << 40;
    CHECK(sizeof packed == 34 && packed[1].wide[0] == 0x10000000005 && packed[z + 1].tag == 4);

    parts pun = { z + 0x01020304 };
    CHECK(pun.high == 0x0102 && pun.bytes[z] == 4);

    parts switched = { .word = z + 0x01020304, .low = 9, .high = 1, .bytes[0] = 7 };
    CHECK(switched.word == 7 && halves[z].word == 0x00020001 && halves[z + 1].word == 0x00050000);

    char text[8] = "abc", cut[2] = "ab";
    CHECK(text[z + 2] == 'c' && text[z + 7] == 0 && cut[z + 1] == 'b');

    int many[] = { TEN(0), TEN(10), TEN(20), TEN(30), TEN(40), TEN(50), TEN(60) };
    many[z + 3] = -1;
    const int fixed[2][3] = { 1, 2, 3, 4 };
    CHECK(many[z + 69] == 69 && many[3] == -1 && fixed[z + 1][z] == 4 && fixed[1][z + 2] == 0);

    for (int pass = 0; pass < z + 2; pass++) {
        int fresh[2] = { 1 };
        CHECK(fresh[z + 1] == 0);
        fresh[z + 1] = 5;
    }
END
