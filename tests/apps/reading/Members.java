import java.awt.*;
import java.text.*;
import javax.swing.*;
import javax.swing.table.DefaultTableModel;

/** A Swing form whose labels are not tied to its fields, above a table of 300 rows. */
public class Members {
    public static void main(String[] arguments) {
        SwingUtilities.invokeLater(Members::show);
    }

    static void show() {
        JFormattedTextField fee = new JFormattedTextField(new DecimalFormat("0.00"));
        fee.setValue(12.5);
        JComboBox<String> city = new JComboBox<>(new String[] {"Lyon", "Wien"});
        city.setEditable(true);
        JPanel form = new JPanel(new GridLayout(0, 2, 4, 4));
        addRow(form, "Name:", new JTextField("Ada"));
        addRow(form, "Fee:", fee);
        addRow(form, "Age:", new JSpinner(new SpinnerNumberModel(36, 0, 120, 1)));
        addRow(form, "Level:", new JComboBox<>(new String[] {"Gold", "Silver"}));
        addRow(form, "City:", city);
        addRow(form, "PIN:", new JPasswordField("1234"));
        addRow(form, "Remarks:", new JScrollPane(new JTextArea("None", 2, 10)));
        form.add(new JCheckBox("Active", true));

        JPanel notes = new JPanel(new BorderLayout());
        notes.setBorder(BorderFactory.createTitledBorder("Notes"));
        notes.add(new JScrollPane(new JTextArea(2, 10)));
        JPanel more = new JPanel(new GridLayout(0, 2));
        addRow(more, "Nickname:", new JTextField());
        JTabbedPane tabs = new JTabbedPane();
        tabs.add("First", notes);
        tabs.add("Second", more);

        DefaultTableModel rows = new DefaultTableModel(new String[] {"Member", "Town"}, 0);
        for (int number = 1; number <= 300; number++) {
            rows.addRow(new String[] {"Member " + number, "Town " + number});
        }
        JTable table = new JTable(rows);
        table.setPreferredScrollableViewportSize(new Dimension(400, 100));
        JButton rename = new JButton("Rename");
        rename.addActionListener(event -> rows.setValueAt("Renamed", 0, 0));
        form.add(rename);

        JFrame frame = new JFrame("Members swing");
        frame.add(form, BorderLayout.NORTH);
        frame.add(tabs, BorderLayout.CENTER);
        frame.add(new JScrollPane(table), BorderLayout.SOUTH);
        frame.pack();
        frame.setDefaultCloseOperation(JFrame.EXIT_ON_CLOSE);
        frame.setVisible(true);
    }

    static void addRow(JPanel panel, String label, JComponent field) {
        panel.add(new JLabel(label));
        panel.add(field);
    }
}
