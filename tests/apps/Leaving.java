// A Swing form whose fields take their values only when they are left. Save prints the record as JSON.

import java.awt.GridLayout;
import java.awt.event.*;
import java.text.*;
import java.util.*;
import javax.swing.*;
import javax.swing.text.*;

public class Leaving {
    static final Map<String, Object> record = new LinkedHashMap<>();
    static final JPanel form = new JPanel(new GridLayout(0, 2, 8, 4));

    static <T extends JComponent> T add(String name, T field) {
        JLabel label = new JLabel(name);
        label.setLabelFor(field);
        form.add(label);
        form.add(field);
        return field;
    }

    static void entry(String name, JTextComponent field) {
        add(name, field).addFocusListener(new FocusAdapter() {
            public void focusLost(FocusEvent event) {
                if (event.isTemporary()) return;
                if (name.equals("Product") && field.getText().equals("Wid")) field.setText("Widget");
                record.put(name, field.getText());
            }
        });
    }

    static void print() {
        StringJoiner json = new StringJoiner(", ", "{", "}");
        record.forEach((name, value) -> json.add("\"" + name + "\": "
            + (value instanceof String text ? "\"" + text.replace("\n", "\\n") + "\"" : value)));
        System.out.println(json);
    }

    public static void main(String[] arguments) throws ParseException {
        entry("Name", new JTextField(20));
        var amount = add("Amount", new JFormattedTextField(new DecimalFormat("0.00")));
        amount.setValue(0);
        entry("Product", new JTextField());
        var phone = add("Phone", new JFormattedTextField(new MaskFormatter("(###) ###-####")));
        add("Even", new JTextField("0")).setInputVerifier(new InputVerifier() {
            public boolean verify(JComponent field) {
                return ((JTextField) field).getText().matches("\\d*[02468]");
            }
        });
        entry("Notes", new JTextArea());
        var count = add("Count", new JSpinner(new SpinnerNumberModel(0, 0, 99, 1)));
        var account = add("Account", new JComboBox<>(new String[] {"Cash", "Bank", "Card"}));
        account.setEditable(true);
        var country = add("Country", new JComboBox<>(new String[] {"China", "France", "Norway"}));
        JButton save = new JButton("Save");
        save.addActionListener(event -> {
            record.put("Amount", String.format("%.2f", ((Number) amount.getValue()).doubleValue()));
            record.put("Phone", phone.getValue());
            record.put("Count", count.getValue());
            record.put("Account", account.getSelectedIndex());
            record.put("Country", country.getSelectedItem());
            print();
        });
        form.add(save);
        JFrame window = new JFrame("Leaving");
        window.add(form);
        window.pack();
        window.setVisible(true);
    }
}
