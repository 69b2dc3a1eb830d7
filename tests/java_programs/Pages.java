package shop;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.StringJoiner;

/** What the programs share. */
public class Pages {
    public static final int COUNT = 100;

    static {
        System.loadLibrary("java_pages");
    }

    /** Writes to this many fresh pages, from one instruction. */
    public static native void touch(int count);

    static native void callBack(Runnable task);

    /** Touches pages, and prints the JVM's account of the frames outside this one. */
    public static void touchAndTell(int count) {
        touch(count);
        if (count > 0) {
            tell();
        }
    }

    private static void tell() {
        StringJoiner line = new StringJoiner(" ");
        StackWalker.getInstance(StackWalker.Option.SHOW_HIDDEN_FRAMES).walk(frames -> frames.skip(2).toList())
                .forEach(frame -> line.add(frame.getClassName() + "." + frame.getMethodName() + ":"
                        + Math.max(frame.getLineNumber(), 0)));
        step(line.toString());
    }

    /** Prints a line and waits for the test. */
    static void step(String line) {
        System.out.println(line);
        try {
            System.in.read();
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    /** Each step faults a little, until the test has seen that faultd knows this JVM. */
    static void greet() throws IOException {
        do {
            System.out.println("ready");
        } while (System.in.read() == 'g' && warmUp());
    }

    private static boolean warmUp() {
        touch(1);
        return true;
    }
}
