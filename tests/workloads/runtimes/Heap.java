import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** Heap HOW MIB ROUNDS: uses MIB of memory in each round, in one of the ways below. */
public class Heap {
    static final int BLOCK = 64 * 1024;
    static final List<Object> kept = new ArrayList<>();

    static void fill(int mebibytes, boolean direct) {
        for (int i = 0; i < mebibytes * 16; i++)
            kept.add(direct ? ByteBuffer.allocateDirect(BLOCK) : new byte[BLOCK]);
    }

    static void drop() {
        kept.clear();
        System.gc();
    }

    public static void main(String[] arguments) {
        int mebibytes = Integer.parseInt(arguments[1]), rounds = Integer.parseInt(arguments[2]);

        for (int round = 0; round < rounds; round++) {
            switch (arguments[0]) {
            case "keep" -> fill(mebibytes, false);
            case "direct" -> fill(mebibytes, true);
            case "churn" -> {
                fill(mebibytes, false);
                drop();
            }
            case "new-buffer" -> {
                kept.add(ByteBuffer.allocateDirect(mebibytes << 20));
                drop();
            }
            case "one-buffer" -> {
                if (kept.isEmpty())
                    kept.add(ByteBuffer.allocateDirect(mebibytes << 20));
                System.gc();
            }
            default -> throw new IllegalArgumentException(arguments[0]);
            }
        }
    }
}
