package dev.klamm.host;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.connect.errors.ConnectException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.MDC;

/** One socket from the worker, the service behind it, and the threads that call that service. */
final class Session {
    private static final Logger LOG = LoggerFactory.getLogger(Session.class);
    private static final String CLOSE = "$close";
    /** The worker limits what it sends without an answer, so a lane gets this far only if it hangs. */
    private static final int MOST_QUEUED = 65_536;

    private final SocketChannel socket;
    private final Frame opening;
    private final JsonNode args;
    private final String name;
    private final Map<String, ExecutorService> lanes = new ConcurrentHashMap<>();
    private final List<Thread> threads = new CopyOnWriteArrayList<>();
    private volatile Service service;
    /** Only the main thread uses it. */
    private boolean closed;

    Session(SocketChannel socket, Frame opening) {
        this.socket = socket;
        this.opening = opening;
        args = opening.args().json().path("args");
        name = opening.args().json().path("thread").asText();
    }

    long id() {
        return opening.args().json().path("session").asLong();
    }

    /** Returns once the worker has hung up, the service is closed and its threads have ended. */
    void run(Plugins plugins) {
        if (opening.args().json().path("inline").asBoolean()) {
            runInline(plugins);
            return;
        }
        Peer peer = new Peer(socket, name);
        ExecutorService main = newLane(name);
        main.execute(() -> peer.send(answer(opening, () -> build(peer, plugins))));
        try {
            while (true) {
                Frame frame = Frame.read(socket);
                if (frame.kind() == Frame.Kind.REPLY || frame.kind() == Frame.Kind.FAILURE) {
                    peer.answered(frame);
                } else {
                    dispatch(frame, main, peer);
                }
            }
        } catch (IOException e) {
            LOG.trace("the worker has hung up on {}", name, e);
        }
        peer.close();
        lanes.values().forEach(Session::dropQueue);
        dropQueue(main);
        main.execute(this::closeQuietly);
        Threads.drain(main);
        lanes.values().forEach(Threads::drain);
    }

    private static void dropQueue(ExecutorService lane) {
        ((ThreadPoolExecutor) lane).getQueue().clear();
    }

    /** With no calls back, this thread can do everything, which saves two hand-overs for each call. */
    private void runInline(Plugins plugins) {
        Thread.currentThread().setName(name);
        adopt(Thread.currentThread());
        try {
            Frame reply = answer(opening, () -> build(null, plugins));
            while (true) {
                ByteBuffer[] encoded = reply.encode();
                // A plugin may have left the flag set, which would close the socket.
                Thread.interrupted();
                Frame.write(socket, encoded);
                Frame frame = Frame.read(socket);
                reply = answer(frame, () -> serve(frame));
            }
        } catch (IOException | ConnectException e) {
            LOG.trace("the worker has hung up on {}", name, e);
        }
        closeQuietly();
    }

    private void dispatch(Frame frame, ExecutorService main, Peer peer) {
        Runnable work = () -> {
            if (frame.kind() == Frame.Kind.CALL) {
                reply(peer, answer(frame, () -> serve(frame)));
                return;
            }
            try {
                serve(frame);
            } catch (Throwable thrown) {
                LOG.error("{} failed", frame.op(), thrown);
            }
        };
        String lane = frame.lane();
        try {
            (lane.isEmpty() ? main : lanes.computeIfAbsent(lane, own -> newLane(name + "-" + own))).execute(work);
        } catch (RejectedExecutionException e) {
            if (frame.kind() == Frame.Kind.CALL) {
                peer.send(failure(frame, new ConnectException(name + " takes no more calls of " + frame.op())));
            }
        }
    }

    private static void reply(Peer peer, Frame reply) {
        try {
            peer.send(reply);
        } catch (ConnectException tooLarge) {
            peer.send(failure(reply, tooLarge));
        }
    }

    private Message build(Peer peer, Plugins plugins) throws Exception {
        service = Services.open(opening.op(), peer, plugins.scoped(args), args);
        return Message.EMPTY;
    }

    private Message serve(Frame frame) throws Exception {
        if (frame.op().equals(CLOSE)) {
            close();
            return Message.EMPTY;
        }
        return service.call(frame.op(), frame.args());
    }

    /** An Error is answered like an exception. Only a lack of memory ends the JVM, by its own option. */
    private static Frame answer(Frame request, Callable<Message> work) {
        try {
            Message reply = work.call();
            return new Frame(Frame.Kind.REPLY, request.id(), reply == null ? Message.EMPTY : reply);
        } catch (Throwable thrown) {
            return failure(request, thrown);
        }
    }

    private static Frame failure(Frame request, Throwable thrown) {
        return new Frame(Frame.Kind.FAILURE, request.id(), Message.of(Errors.describe(thrown)));
    }

    private void close() throws Exception {
        if (closed || service == null) {
            return;
        }
        closed = true;
        lanes.values().forEach(Threads::drain);
        service.close();
    }

    private void closeQuietly() {
        try {
            close();
        } catch (Throwable thrown) {
            LOG.warn("{} did not stop cleanly", name, thrown);
        }
    }

    /** Says where the session's threads are stuck, and tries to get them out. */
    void interrupt() {
        for (Thread thread : threads) {
            if (thread.isAlive()) {
                LOG.warn("a plugin has not stopped in time, and is interrupted: {}", Threads.dump(thread));
                thread.interrupt();
            }
        }
        if (service != null) {
            threads.add(Threads.start(name + "-abort", service::abort));
        }
    }

    private ExecutorService newLane(String threadName) {
        return new ThreadPoolExecutor(1, 1, 0, TimeUnit.SECONDS, new LinkedBlockingQueue<>(MOST_QUEUED),
                work -> new Thread(() -> {
                    adopt(Thread.currentThread());
                    work.run();
                }, threadName));
    }

    private void adopt(Thread thread) {
        threads.add(thread);
        JsonNode task = args.path("task");
        if (args.hasNonNull("connector")) {
            String unit = task.isNumber() ? "task-" + task.asInt() : "worker";
            MDC.put("connector.context", "[" + args.path("connector").asText() + "|" + unit + "] ");
        }
        if (task.isNumber()) {
            MDC.put(Logs.TASK, task.asText());
        }
    }
}
