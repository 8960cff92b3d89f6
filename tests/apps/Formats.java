import java.awt.GridLayout;
import java.text.*;
import java.util.*;
import java.util.function.Supplier;
import javax.swing.*;
import javax.swing.text.MaskFormatter;

/** Swing's fields for dates, amounts and masks. Save prints what they hold. Usage: Formats.java LOCALE */
public class Formats {
    static final JPanel form = new JPanel(new GridLayout(0, 2));
    static final Map<String, Supplier<Object>> readers = new LinkedHashMap<>();

    static void add(String text, JComponent field, Supplier<Object> read) {
        JLabel label = new JLabel(text);
        label.setLabelFor(field);
        form.add(label);
        form.add(field);
        readers.put(text, read);
    }

    static void addFormatted(String text, JFormattedTextField field, Object value) {
        field.setValue(value);
        add(text, field, field::getValue);
    }

    static void save() {
        StringJoiner json = new StringJoiner(", ", "{", "}");
        readers.forEach((label, read) -> {
            Object value = read.get();
            if (value instanceof Date) value = new SimpleDateFormat("yyyy-MM-dd").format(value);
            json.add('"' + label + "\": " + (value instanceof String ? "\"" + value + '"' : value));
        });
        System.out.println(json);
    }

    public static void main(String[] arguments) throws Exception {
        Locale.setDefault(Locale.forLanguageTag(arguments[0].replace('_', '-')));
        Date start = new GregorianCalendar(2021, Calendar.MARCH, 3).getTime();
        JTextField note = new JTextField();
        add("Note", note, note::getText);
        addFormatted("Due", new JFormattedTextField(DateFormat.getDateInstance(DateFormat.SHORT)), start);
        addFormatted("Paid", new JFormattedTextField(DateFormat.getDateInstance()), start);
        addFormatted("Born", new JFormattedTextField(new SimpleDateFormat("dd/MM/yyyy")), null);
        addFormatted("Sent", new JFormattedTextField(new SimpleDateFormat("MM-dd-yyyy")), null);
        addFormatted("Booked", new JFormattedTextField(new SimpleDateFormat("yyyy-MM-dd")), null);
        JSpinner meeting = new JSpinner(new SpinnerDateModel(start, null, null, Calendar.DAY_OF_MONTH));
        add("Meeting", meeting, meeting::getValue);
        addFormatted("Amount", new JFormattedTextField(NumberFormat.getNumberInstance()), null);
        addFormatted("Price", new JFormattedTextField(NumberFormat.getCurrencyInstance()), 0.0);
        JSpinner weight = new JSpinner(new SpinnerNumberModel(0.0, -1e6, 1e6, 0.5));
        add("Weight", weight, weight::getValue);
        MaskFormatter phone = new MaskFormatter("(###) ###-####");
        phone.setPlaceholderCharacter('_');
        addFormatted("Phone", new JFormattedTextField(phone), null);
        JButton save = new JButton("Save");
        save.addActionListener(event -> save());
        form.add(save);
        SwingUtilities.invokeLater(() -> {
            JFrame frame = new JFrame("Formats");
            frame.add(form);
            frame.setSize(500, 400);
            frame.setVisible(true);
        });
    }
}
