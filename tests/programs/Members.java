// A Swing form made of stock parts. Save appends the fields' committed values to the file named by the argument.

import java.awt.BorderLayout;
import java.awt.GridLayout;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.text.DateFormat;
import java.text.DecimalFormat;
import java.text.ParseException;
import java.util.Date;
import java.util.Objects;
import javax.swing.*;
import javax.swing.table.DefaultTableModel;
import javax.swing.text.MaskFormatter;

public class Members extends JFrame {
    private final JTextField name = new JTextField();
    private final JFormattedTextField joined = new JFormattedTextField(DateFormat.getDateInstance(DateFormat.SHORT));
    private final JFormattedTextField fee = new JFormattedTextField(new DecimalFormat("#,##0.00"));
    private final JFormattedTextField phone;
    private final JComboBox<String> plan = new JComboBox<>(new String[] {"Basic", "Family", "Étudiant"});
    private final JCheckBox newsletter = new JCheckBox("Newsletter");
    private final DefaultTableModel saved =
            new DefaultTableModel(new String[] {"Name", "Joined", "Fee", "Phone", "Plan", "Newsletter"}, 0);
    private final JPanel form = new JPanel(new GridLayout(0, 2, 6, 6));
    private final Path file;

    Members(Path file) throws ParseException {
        super("Members");
        this.file = file;
        MaskFormatter mask = new MaskFormatter("(###) ###-####");
        mask.setPlaceholderCharacter('_');
        phone = new JFormattedTextField(mask);

        addField("Name:", name);
        addField("Joined:", joined);
        addField("Fee:", fee);
        addField("Phone:", phone);
        addField("Plan:", plan);
        JButton save = new JButton("Save");
        save.addActionListener(event -> save());
        form.add(newsletter);
        form.add(save);
        add(form, BorderLayout.NORTH);
        add(new JScrollPane(new JTable(saved)));
        clear();
        setDefaultCloseOperation(EXIT_ON_CLOSE);
        setSize(720, 480);
    }

    private void addField(String text, JComponent field) {
        JLabel label = new JLabel(text);
        label.setLabelFor(field);
        form.add(label);
        form.add(field);
    }

    private void clear() {
        name.setText("");
        joined.setValue(new Date());
        fee.setValue(0);
        phone.setValue(null);
        plan.setSelectedIndex(0);
        newsletter.setSelected(false);
    }

    private void save() {
        if (name.getText().isBlank()) {
            JOptionPane.showMessageDialog(this, "A name is required.", "Error", JOptionPane.ERROR_MESSAGE);
            return;
        }
        // getValue() is what a field has committed, which it does when it loses the focus.
        String[] record = {
            name.getText(),
            String.format("%tF", joined.getValue()),
            String.format("%.2f", ((Number) fee.getValue()).doubleValue()),
            Objects.toString(phone.getValue(), ""),
            (String) plan.getSelectedItem(),
            newsletter.isSelected() ? "yes" : "no",
        };
        try {
            Files.writeString(file, String.join("\t", record) + "\n", StandardOpenOption.APPEND);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        saved.addRow(record);
        clear();
    }

    public static void main(String[] arguments) {
        SwingUtilities.invokeLater(() -> {
            try {
                new Members(Path.of(arguments[0])).setVisible(true);
            } catch (ParseException error) {
                throw new IllegalStateException(error);
            }
        });
    }
}
