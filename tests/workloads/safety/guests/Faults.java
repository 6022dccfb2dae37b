/** The JVM finds null pointers and stack overflows by SIGSEGV. */
public class Faults {
    static int depth(int n) {
        return depth(n + 1) + 1;
    }

    static int length(String text) {
        return text.length();
    }

    public static void main(String[] arguments) throws Exception {
        int[] caught = new int[2];
        Thread overflows = new Thread(() -> {
            for (int i = 0; i < 50; i++) {
                try {
                    depth(0);
                } catch (StackOverflowError error) {
                    caught[0]++;
                }
            }
        });
        overflows.start();
        for (int i = 0; i < 2000000; i++) {
            try {
                length(i % 1000 == 0 ? null : "" + i);
            } catch (NullPointerException error) {
                caught[1]++;
            }
        }
        overflows.join();
        System.out.println(caught[0] + " " + caught[1]);
    }
}
