package dev.klamm.host;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.util.Map;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.kafka.connect.errors.ConnectException;

/**
 * The worker's end of a session, for any thread to talk to. A thread of its own does the writing, since an interrupt
 * during a write would close the socket, and plugins interrupt their threads.
 */
final class Peer {
    private static final int MOST_QUEUED = 256;

    private final BlockingQueue<ByteBuffer[]> outbox = new ArrayBlockingQueue<>(MOST_QUEUED);
    private final Map<Integer, CompletableFuture<Message>> pending = new ConcurrentHashMap<>();
    private final AtomicInteger lastCall = new AtomicInteger();
    private final Thread writer;
    private volatile boolean closed;

    Peer(SocketChannel socket, String name) {
        writer = Threads.start(name + "-writer", () -> {
            try {
                while (!closed) {
                    Frame.write(socket, outbox.take());
                }
            } catch (IOException | InterruptedException e) {
                close();
            }
        });
    }

    /** Waits for the worker's answer. */
    Message ask(String op, Message message) {
        try {
            return askLater(op, message).get();
        } catch (ExecutionException e) {
            throw new ConnectException(e.getCause().getMessage());
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new ConnectException("interrupted while waiting for the worker", e);
        }
    }

    /** The future completes on the thread that reads the socket, so nothing that depends on it may block. */
    CompletableFuture<Message> askLater(String op, Message message) {
        int id = lastCall.incrementAndGet();
        ByteBuffer[] frame = Frame.request(Frame.Kind.CALL, id, op, message).encode();
        CompletableFuture<Message> answer = new CompletableFuture<>();
        pending.put(id, answer);
        enqueue(frame);
        if (closed) {
            close();
        }
        return answer;
    }

    void tell(String op, Message message) {
        send(Frame.request(Frame.Kind.TELL, 0, op, message));
    }

    void send(Frame frame) {
        enqueue(frame.encode());
    }

    /** Keeps a frame even on an interrupted thread. Once the session is closed, nobody wants it. */
    private void enqueue(ByteBuffer[] frame) {
        boolean interrupted = false;
        boolean queued = false;
        while (!queued && !closed) {
            try {
                queued = outbox.offer(frame, 1, TimeUnit.SECONDS);
            } catch (InterruptedException e) {
                interrupted = true;
            }
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }

    void answered(Frame frame) {
        CompletableFuture<Message> answer = pending.remove(frame.id());
        if (answer != null && frame.kind() == Frame.Kind.REPLY) {
            answer.complete(frame.message());
        } else if (answer != null) {
            answer.completeExceptionally(new ConnectException(frame.message().json().path("message").asText()));
        }
    }

    /** Fails every question, now and later. */
    void close() {
        closed = true;
        writer.interrupt();
        pending.values().removeIf(answer -> {
            answer.completeExceptionally(new ConnectException("the worker has stopped this plugin"));
            return true;
        });
    }
}
