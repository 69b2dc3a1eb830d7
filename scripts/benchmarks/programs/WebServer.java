import com.sun.net.httpserver.HttpServer;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;

/** java WebServer.java REQUESTS: a server that keeps a session for each request, and its client. */
public class WebServer {
    public static void main(String[] arguments) throws Exception {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        List<String> sessions = new ArrayList<>();
        HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        server.createContext("/", exchange -> {
            StringBuilder page = new StringBuilder();
            for (int row = 0; row < 100; row++) {
                page.append(String.format("<li>%d of %d</li>", row, sessions.size()));
            }
            sessions.add(page.toString());
            byte[] body = page.toString().getBytes();
            exchange.sendResponseHeaders(200, body.length);
            exchange.getResponseBody().write(body);
            exchange.close();
        });
        server.start();

        URI address = new URI("http", null, server.getAddress().getHostString(), server.getAddress().getPort(), "/", null, null);
        for (int left = Integer.parseInt(arguments[0]); left > 0; left--) {
            try (var body = address.toURL().openStream()) {
                body.readAllBytes();
            }
        }
        server.stop(0);
    }
}
