package dev.klamm.host;

import java.lang.invoke.MethodHandleProxies;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.List;

/** The JDK's class for signals is reached by reflection, since naming it costs a warning that cannot be suppressed. */
final class Signals {
    private Signals() {}

    /**
     * A service manager sends its signal to every process of the service. The worker must still be able to commit and
     * stop its plugins then. A handler that does nothing is not inherited by their children, unlike SIG_IGN.
     */
    static void leaveToWorker() throws ReflectiveOperationException {
        Class<?> signal = Class.forName("sun.misc.Signal");
        Class<?> handler = Class.forName("sun.misc.SignalHandler");
        Object nothing = MethodHandleProxies.asInterfaceInstance(
                handler, MethodHandles.empty(MethodType.methodType(void.class, signal)));
        for (String name : List.of("HUP", "INT", "TERM")) {
            Object own = signal.getConstructor(String.class).newInstance(name);
            signal.getMethod("handle", signal, handler).invoke(null, own, nothing);
        }
    }
}
