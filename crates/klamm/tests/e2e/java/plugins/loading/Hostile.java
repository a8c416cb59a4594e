package loading;

import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.connect.storage.StringConverter;

/** Keeps discovery from getting past it, in the way that its edition names. */
public class Hostile extends StringConverter {
    public Hostile() {
        switch (Edition.current()) {
            case "exit" -> System.exit(3);
            case "throw" -> throw new NoClassDefFoundError("com/example/Absent");
            default -> {
                while (true) {
                    LockSupport.park();
                }
            }
        }
    }
}
