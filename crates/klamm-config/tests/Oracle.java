import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.Properties;
import java.util.TreeSet;
import java.util.regex.Pattern;

/** Answers one question a line with the JDK's own classes. All text travels as hex. */
public class Oracle {
    static final HexFormat HEX = HexFormat.of();

    public static void main(String[] args) throws IOException {
        StringBuilder out = new StringBuilder();
        for (String line : Files.readAllLines(Path.of(args[1]))) {
            try {
                out.append(args[0].equals("regex") ? regex(line.split(" ", -1)) : properties(line));
            } catch (IllegalArgumentException refused) {
                out.append("refused");
            }
            out.append('\n');
        }
        System.out.print(out);
    }

    static String regex(String[] fields) {
        Pattern pattern = Pattern.compile(text(fields[0]));
        StringBuilder answer = new StringBuilder();
        for (int i = 1; i < fields.length; i++) {
            answer.append(pattern.matcher(text(fields[i])).matches() ? '1' : '0');
        }
        return answer.toString();
    }

    static String properties(String line) throws IOException {
        Properties properties = new Properties();
        properties.load(new ByteArrayInputStream(HEX.parseHex(line)));
        TreeSet<String> entries = new TreeSet<>();
        properties.forEach((key, value) -> entries.add(hex(key) + "=" + hex(value)));
        entries.removeIf(entry -> entry.startsWith("="));
        return String.join(" ", entries);
    }

    static String text(String hex) {
        return new String(HEX.parseHex(hex), StandardCharsets.UTF_8);
    }

    static String hex(Object text) {
        return HEX.formatHex(text.toString().getBytes(StandardCharsets.UTF_8));
    }
}
