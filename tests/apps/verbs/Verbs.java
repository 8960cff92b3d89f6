// Buttons, menus and lists on Swing. It prints what its handlers see, a line each.

import java.awt.event.MouseAdapter;
import java.awt.event.MouseEvent;
import javax.swing.*;

public class Verbs {
    static <T extends AbstractButton> T saying(String verb, T button) {
        button.addActionListener(event -> System.out.println(verb + " " + button.getText()));
        return button;
    }

    static JButton doing(String label, Runnable handler) {
        JButton button = new JButton(label);
        button.addActionListener(event -> handler.run());
        return button;
    }

    static JMenuBar menus() {
        JMenu file = new JMenu("File"), export = new JMenu("Export");
        file.add(saying("chose", new JMenuItem("Save")));
        export.add(saying("chose", new JMenuItem("As text")));
        file.add(export);
        file.add(saying("chose", new JMenuItem("Locked"))).setEnabled(false);
        JMenuBar bar = new JMenuBar();
        bar.add(file);
        return bar;
    }

    static JComponent people() {
        JTable table = new JTable(new String[][] {{"Ada", "Lyon"}, {"Bo", "Wien"}, {"Cy", "Oslo"}}, new String[] {"Name", "City"});
        table.setDefaultEditor(Object.class, null);
        table.getSelectionModel().addListSelectionListener(event -> {
            for (int row : table.getSelectedRows()) System.out.println("selected " + table.getValueAt(row, 0));
        });
        table.addMouseListener(new MouseAdapter() {
            public void mouseClicked(MouseEvent event) {
                if (event.getClickCount() == 2) System.out.println("opened " + table.getValueAt(table.getSelectedRow(), 0));
            }
        });
        table.setPreferredScrollableViewportSize(table.getPreferredSize());
        return new JScrollPane(table);
    }

    static JComponent colours() {
        JList<String> list = new JList<>(new String[] {"Red", "Green"});
        list.addListSelectionListener(event -> System.out.println("selected " + String.join(" ", list.getSelectedValuesList())));
        return list;
    }

    static JComponent tabs() {
        JTabbedPane book = new JTabbedPane();
        for (String title : new String[] {"First", "Second"}) book.add(title, new JLabel(title + " page"));
        book.addChangeListener(event -> System.out.println("tab " + book.getTitleAt(book.getSelectedIndex())));
        return book;
    }

    static void show() {
        Box column = Box.createVerticalBox();
        for (String name : new String[] {"One", "Two", "Three", "Four"}) {
            JTextField field = new JTextField();
            field.getAccessibleContext().setAccessibleName(name);
            column.add(field);
        }
        column.add(saying("clicked", new JButton("Plain")));
        column.add(saying("clicked", new JToggleButton("Key")));
        column.add(saying("clicked", new JCheckBox("Urgent")));
        column.add(doing("Ask", () -> JOptionPane.showMessageDialog(column, "Are you sure?")));
        column.add(doing("Crash", () -> Runtime.getRuntime().halt(134)));
        column.add(doing("Quit", () -> System.exit(0)));
        column.add(people());
        column.add(colours());
        column.add(tabs());
        column.add(new JTree());
        JFrame frame = new JFrame("Verbs swing");
        frame.setJMenuBar(menus());
        frame.add(column);
        frame.pack();
        frame.setVisible(true);
    }

    public static void main(String[] arguments) {
        SwingUtilities.invokeLater(Verbs::show);
    }
}
