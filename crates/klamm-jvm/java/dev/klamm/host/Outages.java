package dev.klamm.host;

import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.net.UnknownHostException;
import java.net.http.HttpTimeoutException;
import java.nio.channels.ClosedChannelException;
import java.util.List;
import java.util.Set;
import javax.net.ssl.SSLException;

/** Tells the failures that are no fault of a record, for which no record may be given up. */
final class Outages {
    /** Causes may form a ring. */
    private static final int MOST_CAUSES = 32;
    private static final List<Class<?>> NETWORK = List.of(SocketException.class, SocketTimeoutException.class,
            UnknownHostException.class, HttpTimeoutException.class, ClosedChannelException.class, SSLException.class);
    /** The getters that lead to the HTTP status, for Confluent's client and those of Apicurio 2 and 3. */
    private static final List<List<String>> STATUS =
            List.of(List.of("getStatus"), List.of("getError", "getErrorCode"), List.of("getResponseStatusCode"));
    /** A registry would say these of any record. */
    private static final Set<Integer> ABOUT_THE_CLIENT = Set.of(401, 403, 407, 408, 429);

    private Outages() {}

    static boolean isOne(Throwable thrown) {
        Throwable cause = thrown;
        for (int depth = 0; cause != null && depth < MOST_CAUSES; depth++) {
            Class<?> type = cause.getClass();
            if (NETWORK.stream().anyMatch(own -> own.isAssignableFrom(type))
                    || isFromRegistry(type) && !blamesRequest(status(cause))) {
                return true;
            }
            cause = cause.getCause();
        }
        return false;
    }

    /** By name, since each plugin has its own copy of the class. */
    private static boolean isFromRegistry(Class<?> type) {
        return type != null && (type.getSimpleName().equals("RestClientException")
                || type.getName().equals("com.microsoft.kiota.ApiException")
                || isFromRegistry(type.getSuperclass()));
    }

    private static boolean blamesRequest(int status) {
        return status / 100 == 4 && !ABOUT_THE_CLIENT.contains(status);
    }

    /** 0 if there is none, as after a proxy's error page. */
    private static int status(Throwable thrown) {
        for (List<String> getters : STATUS) {
            Object value = thrown;
            for (String getter : getters) {
                value = get(value, getter);
            }
            if (value instanceof Integer status) {
                return status;
            }
        }
        return 0;
    }

    private static Object get(Object owner, String getter) {
        try {
            return owner == null ? null : owner.getClass().getMethod(getter).invoke(owner);
        } catch (ReflectiveOperationException absent) {
            return null;
        }
    }
}
