/* Frames as a compiler makes them, built for arm64 with and without unwind data. It is never run. */
long outside(long first, const volatile long *second);
long calls(long count, double scale);

__attribute__((noinline)) static long large(long index)
{
    volatile long words[1000];

    words[index] = index;
    return outside(index, words) + words[index];
}

long calls(long count, double scale)
{
    volatile long sum = 0;

    for (long i = 0; i < count; i++) {
        if (outside(i, &sum) < 0)
            return -1;
        sum += (long)((double)large(i) * scale);
    }
    return sum;
}
