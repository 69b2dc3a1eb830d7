package shop;

import java.lang.invoke.MethodHandles;
import java.nio.charset.StandardCharsets;
import java.util.function.IntConsumer;

/** Runs one class under many names. Each is unloaded first, so the next gets its addresses. */
public class Reload {
    static final int CLASSES = 20;

    public static class Job00 implements IntConsumer {
        @Override
        public void accept(int count) {
            Pages.touch(count);
        }
    }

    static void neverCompiledRun(byte[] bytes, int calls, int count) throws Exception {
        var job = (IntConsumer) MethodHandles.lookup().defineHiddenClass(bytes, true).lookupClass()
                .getConstructor().newInstance();

        for (int i = 0; i < calls; i++) {
            job.accept(0);
        }
        job.accept(count);
    }

    public static void main(String[] arguments) throws Exception {
        String original = new String(Reload.class.getResourceAsStream("Reload$Job00.class").readAllBytes(),
                StandardCharsets.ISO_8859_1);

        Pages.greet();
        for (int number = 10; number < 10 + CLASSES; number++) {
            byte[] bytes = original.replace("Job00", "Job" + number).getBytes(StandardCharsets.ISO_8859_1);

            neverCompiledRun(bytes, Integer.parseInt(arguments[0]), number);
            System.gc();
            System.gc();
        }
    }
}
