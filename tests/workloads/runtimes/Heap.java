import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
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

    static long residentBytes() throws IOException {
        return Long.parseLong(Files.readString(Path.of("/proc/self/statm")).split(" ")[1]) * 4096;
    }

    /** G1 gives a shrunken heap back a little later, and not at all if the heap has grown again by then. */
    static void dropAndLetShrink(int mebibytes) throws IOException, InterruptedException {
        long heap = Runtime.getRuntime().totalMemory(), resident = residentBytes(), half = mebibytes << 19;

        drop();
        while (Runtime.getRuntime().totalMemory() < heap - half && residentBytes() > resident - half / 2)
            Thread.sleep(20);
    }

    public static void main(String[] arguments) throws IOException, InterruptedException {
        int mebibytes = Integer.parseInt(arguments[1]), rounds = Integer.parseInt(arguments[2]);

        for (int round = 0; round < rounds; round++) {
            switch (arguments[0]) {
            case "keep" -> fill(mebibytes, false);
            case "direct" -> fill(mebibytes, true);
            case "churn" -> {
                fill(mebibytes, false);
                dropAndLetShrink(mebibytes);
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
