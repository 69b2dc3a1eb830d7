package shop;

import java.util.Arrays;

/** Grows the heap from three lines, each inlined into one loop. Each takes a third of the bytes. */
public class Heap {
    static final Object[] kept = new Object[3 << 16];

    static class Order {
        long a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t;
    }

    static Object newOrder() {
        return new Order(); // line: object
    }

    static Object newBuffer(int size) {
        return new byte[size]; // line: array
    }

    static Object copy(byte[] original) {
        return Arrays.copyOf(original, original.length); // line: copy
    }

    static void keep(int at, byte[] original) {
        kept[at] = newOrder();
        kept[at + 1] = newBuffer(original.length);
        kept[at + 2] = copy(original);
    }

    static void neverCompiledFill(int count) {
        byte[] original = new byte[160];

        for (int at = 0; at < 3 * count; at += 3) {
            keep(at, original);
        }
    }

    public static void main(String[] arguments) throws Exception {
        neverCompiledFill(20_000);
        Pages.greet();
        neverCompiledFill(kept.length / 3);
        Pages.step("filled");
        System.gc();
        Pages.step("collected");
    }
}
