import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** Heap HOW MIB ROUNDS: fills the Java heap once, or again after each collection, or fills direct buffers. */
public class Heap {
    static final int BLOCK = 64 * 1024;
    static List<Object> kept;

    static void fill(int mebibytes, boolean direct) {
        kept = new ArrayList<>();
        for (int i = 0; i < mebibytes * 16; i++)
            kept.add(direct ? ByteBuffer.allocateDirect(BLOCK) : new byte[BLOCK]);
    }

    public static void main(String[] arguments) {
        int mebibytes = Integer.parseInt(arguments[1]), rounds = Integer.parseInt(arguments[2]);

        for (int round = 0; round < rounds; round++) {
            fill(mebibytes, arguments[0].equals("direct"));
            if (arguments[0].equals("churn")) {
                kept = null;
                System.gc();
            }
        }
    }
}
