package loading;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;

/** Tells the copies of these plugins apart, by a file in each jar. */
final class Edition {
    private Edition() {
    }

    /** Goes through the context class loader, so it is right only if that is the plugin's own. */
    static String current() {
        ClassLoader context = Thread.currentThread().getContextClassLoader();
        if (context != Edition.class.getClassLoader()) {
            return "wrong-loader";
        }
        try (InputStream in = context.getResourceAsStream("edition")) {
            return new String(in.readAllBytes(), StandardCharsets.UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
