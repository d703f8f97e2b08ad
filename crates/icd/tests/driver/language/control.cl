int bump(int *count) { return ++*count; }

int classify(int value) {
    int result = 0;
    switch (value) {
    case -1: result += 1;
    default: result += 10; break;
    case 3 ... 5: return 100;
    case 6: { case 7: result = 1000; }
    }
    return result;
}

KERNEL
    int count = 0;
    CHECK(!(z && bump(&count)) && (!z || bump(&count)) && count == 0);
    CHECK((z ? bump(&count) : 5) == 5 && sizeof(bump(&count)) == 4 && count == 0);
    CHECK((bump(&count), bump(&count)) == 2);
    int cells[4] = { 0 };
    cells[bump(&count)] += 7;
    CHECK(count == 3 && cells[3] == 7);

    CHECK(classify(z - 1) == 11 && classify(z) == 10 && classify(z + 4) == 100 && classify(z + 7) == 1000);

    int sum = 0;
    for (int i = 0; i < z + 10; i++) {
        switch (i & 3) { case 1: continue; case 2: break; default: sum += 100; }
        if (i == 7) break;
        sum += i;
    }
    CHECK(sum == 415);
    do { if (++sum < 418) continue; sum = -1; } while (sum > 0);
    CHECK(sum == -1);

    int left = z + 5, steps = 0;
    if (left & 1) goto inside;
    while (left > 0) {
        steps += 10;
    inside:
        left -= 2;
        steps++;
    }
    CHECK(steps == 23);

    for (;;) steps = ({ int next = steps + 1; if (next > 30) goto done; next; });
done:
    CHECK(steps == 30);
END
