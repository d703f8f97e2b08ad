#define LONGEST 32

// Levenshtein's distance from each word to one pattern, keeping a row of the table in private memory.
__kernel void edit_distance(int n, __global const uchar *words, __global const int *lengths,
                            __constant uchar *pattern, int pattern_length, __global int *distances)
{
    int w = get_global_id(0);
    if (w >= n)
        return;
    short row[LONGEST + 1];
    for (int j = 0; j <= pattern_length; j++)
        row[j] = j;

    for (int i = 0; i < lengths[w]; i++) {
        uchar letter = words[w * LONGEST + i];
        int diagonal = row[0];
        row[0] = i + 1;
        for (int j = 1; j <= pattern_length; j++) {
            int best = min(min(row[j], row[j - 1]) + 1, diagonal + (letter != pattern[j - 1]));
            diagonal = row[j];
            row[j] = best;
        }
    }
    distances[w] = row[pattern_length];
}
