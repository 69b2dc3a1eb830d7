package shop;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.function.IntConsumer;

/** Faults under stacks of many shapes, one at each step. With -Xbatch, warming code up is sure to compile it. */
public class Shapes {
    static final int WARM = 30_000;

    static void inner(int count) {
        Pages.touchAndTell(count);
    }

    static void middle(int count) {
        inner(count);
    }

    static void outer(int count) {
        middle(count);
    }

    /** Some of its arguments are on the stack, which the adapters between the two kinds of frame move. */
    static long manyArguments(int depth, long a, long b, long c, long d, long e, long f, long g, int count) {
        if (depth == 0) {
            outer(count);
            return a;
        }
        return neverCompiled(depth - 1, b, c, d, e, f, g, a, count) + 1;
    }

    static long neverCompiled(int depth, long a, long b, long c, long d, long e, long f, long g, int count) {
        return manyArguments(depth, a, b, c, d, e, f, g, count) + 1;
    }

    static class Plain {
        int value() {
            return 1;
        }
    }

    static class Late extends Plain {
        @Override
        int value() {
            return 2;
        }
    }

    /** Loading Late deoptimizes assumesPlain(), whose frame is on the stack. */
    static void neverCompiledLoader(int count) throws ClassNotFoundException {
        if (count > 0) {
            Class.forName("shop.Shapes$Late");
            Pages.touchAndTell(count);
        }
    }

    static int assumesPlain(Plain plain, int count) throws ClassNotFoundException {
        int before = plain.value();
        neverCompiledLoader(count);
        return before + plain.value();
    }

    static void größe𝒳(int count) {
        outer(count);
    }

    interface Shape {
        void run(int count) throws Throwable;
    }

    static void neverCompiledWarmUp(Shape shape) throws Throwable {
        for (int i = 0; i < WARM; i++) {
            shape.run(0);
        }
        shape.run(Pages.COUNT);
    }

    public static void main(String[] arguments) throws Throwable {
        var handle = MethodHandles.lookup().findStatic(Shapes.class, "outer",
                MethodType.methodType(void.class, int.class));
        IntConsumer lambda = count -> outer(count);

        Pages.greet();
        outer(Pages.COUNT);
        neverCompiledWarmUp(Shapes::outer);
        neverCompiledWarmUp(count -> manyArguments(3, 1, 2, 3, 4, 5, 6, 7, count));
        neverCompiledWarmUp(count -> Pages.callBack(() -> lambda.accept(count)));
        neverCompiledWarmUp(count -> {
            handle.invokeExact(count);
        });
        neverCompiledWarmUp(count -> assumesPlain(new Plain(), count));
        größe𝒳(Pages.COUNT);
        Thread thread = new Thread(() -> outer(Pages.COUNT));
        thread.start();
        thread.join();
        Pages.step("end");
    }
}
