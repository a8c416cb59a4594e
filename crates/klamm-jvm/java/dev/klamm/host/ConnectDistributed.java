package dev.klamm.host;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.slf4j.LoggerFactory;

/**
 * The host's main class, under the name that some plugins look for. The worker's first connection controls the JVM,
 * and each later one is a session.
 */
public final class ConnectDistributed {
    private static final int BACKLOG = 1024;

    private final Map<Long, Session> sessions = new ConcurrentHashMap<>();
    private final Peer worker;
    private final Plugins plugins;

    private ConnectDistributed(Peer worker, Plugins plugins) {
        this.worker = worker;
        this.plugins = plugins;
    }

    /** The argument, if there is one, is for plugins to find. */
    public static void main(String[] arguments) {
        Path address = Path.of(System.getProperty("dev.klamm.dir"), "socket");
        try (ServerSocketChannel server = ServerSocketChannel.open(StandardProtocolFamily.UNIX)) {
            Signals.leaveToWorker();
            server.bind(UnixDomainSocketAddress.of(address), BACKLOG);
            SocketChannel control = server.accept();
            JsonNode hello = Frame.read(control).args().json();
            Peer worker = new Peer(control, "control");
            Logs.setLevels(hello.path("levels"));
            Logs.sendTo(worker);
            Thread.setDefaultUncaughtExceptionHandler((thread, thrown) ->
                    LoggerFactory.getLogger(ConnectDistributed.class).error("a thread has died", thrown));
            JsonNode catalog = hello.path("catalog");
            var host = new ConnectDistributed(worker, new Plugins(catalog.isNull() ? null : catalog));
            Threads.start("control", () -> host.obey(control));
            while (true) {
                SocketChannel socket = server.accept();
                Threads.start("session", () -> host.attend(socket));
            }
        } catch (Throwable thrown) {
            thrown.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }

    private void obey(SocketChannel control) {
        try {
            while (true) {
                Frame order = Frame.read(control);
                JsonNode args = order.args().json();
                if (order.op().equals("levels")) {
                    Logs.setLevels(args);
                } else {
                    Session overdue = sessions.get(args.asLong());
                    if (overdue != null) {
                        overdue.interrupt();
                    }
                }
            }
        } catch (IOException workerIsGone) {
            Runtime.getRuntime().halt(0);
        }
    }

    private void attend(SocketChannel socket) {
        try (socket) {
            Session session = new Session(socket, Frame.read(socket));
            sessions.put(session.id(), session);
            session.run(plugins);
            sessions.remove(session.id());
            worker.tell("released", Message.of(session.id()));
        } catch (IOException e) {
            LoggerFactory.getLogger(ConnectDistributed.class).debug("a session did not begin", e);
        }
    }
}
