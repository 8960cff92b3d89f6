// The small parts that several views are built from.

import { h } from "./dom.js";
import { act, setLocal } from "./store.js";
import { plural, t } from "./text.js";

const ICONS = {
  start: "M4 11l8-7 8 7v8a1 1 0 0 1-1 1h-4v-6H9v6H5a1 1 0 0 1-1-1z",
  chat: "M5 5h14a1 1 0 0 1 1 1v9a1 1 0 0 1-1 1h-8l-5 4v-4H5a1 1 0 0 1-1-1V6a1 1 0 0 1 1-1z",
  table: "M5 5h14a1 1 0 0 1 1 1v12a1 1 0 0 1-1 1H5a1 1 0 0 1-1-1V6a1 1 0 0 1 1-1zM4 10h16M4 14.5h16M10 5v14",
  history: "M4.5 9A8 8 0 1 1 4 13M4 4.5V9h4.5M12 8v4.5l3 2",
  flows: "M17 3l3 3-3 3M4 11V9a3 3 0 0 1 3-3h13M7 21l-3-3 3-3M20 13v2a3 3 0 0 1-3 3H4",
  model: "M4 7h9M17 7h3M4 17h3M11 17h9M15 5v4M9 15v4",
  folder: "M3 7a1 1 0 0 1 1-1h5l2 2h9a1 1 0 0 1 1 1v9a1 1 0 0 1-1 1H4a1 1 0 0 1-1-1z",
  file: "M7 3h7l4 4v13a1 1 0 0 1-1 1H7a1 1 0 0 1-1-1V4a1 1 0 0 1 1-1zM14 3v4h4",
  window: "M4 5h16a1 1 0 0 1 1 1v12a1 1 0 0 1-1 1H4a1 1 0 0 1-1-1V6a1 1 0 0 1 1-1zM3 9h18",
  merge: "M4 6h3c5 0 4 6 9 6h4M4 18h3c5 0 4-6 9-6M17 9l3 3-3 3",
  compare: "M4 8h14M15 5l3 3-3 3M20 16H6M9 13l-3 3 3 3",
  letter: "M4 6h16a1 1 0 0 1 1 1v10a1 1 0 0 1-1 1H4a1 1 0 0 1-1-1V7a1 1 0 0 1 1-1zM3.5 7l8.5 6 8.5-6",
  search: "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM15.5 15.5L20 20",
  check: "M5 12.5l4.5 4.5L19 7",
  cross: "M6 6l12 12M18 6L6 18",
  dot: "M12 9a3 3 0 1 0 0 6 3 3 0 0 0 0-6z",
  plus: "M12 5v14M5 12h14",
  up: "M12 19V5M6 11l6-6 6 6",
  arrow: "M5 12h14M14 7l5 5-5 5",
};

export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": true }, h("path", { d: ICONS[name] }));
}

export function button(label, onclick, props = {}) {
  return h("button.button", { type: "button", onclick, ...props }, label);
}

export function heading(title, lead, ...actions) {
  return h("header.heading", h("div", h("h1", { tabindex: -1 }, title), lead && h("p.lead", lead)), h("div.row", actions));
}

export function field(label, control, help) {
  return h("div.field", h("label", h("span", label), control), help && h("small", help));
}

/** Describes a list to choose from. Each option is a value and its label. */
export function select(value, options, onchange, props = {}) {
  return h("select", { value, onchange: (event) => onchange(event.target.value), ...props },
    options.map(([each, label]) => h("option", { value: each }, label)));
}

export function input(value, oninput, props = {}) {
  return h("input", { type: "text", value: value ?? "", oninput: (event) => oninput(event.target.value), ...props });
}

export function checkbox(label, checked, onchange) {
  const box = h("input", { type: "checkbox", checked: !!checked, onchange: (event) => onchange(event.target.checked) });
  return h("label.check", box, label);
}

/** Describes a form that stays on the page when it is submitted. */
export function form(name, onsubmit, ...children) {
  const submit = (event) => {
    event.preventDefault();
    onsubmit();
  };
  return h(`form.${name}`, { key: name, onsubmit: submit }, children);
}

export function filePicker(label, onfiles, props = {}) {
  const onchange = (event) => {
    onfiles([...event.target.files]);
    event.target.value = "";
  };
  return h("label.button", props, icon("plus"), label, h("input.unseen", { type: "file", multiple: true, onchange }));
}

export const badge = (tone, text) => h("span.badge", { class: tone }, text);
export const spinner = () => h("span.spinner", { "aria-hidden": true });
export const waiting = (text) => h("p.waiting", { role: "status" }, spinner(), text);
export const notes = (texts) => !!texts?.length && h("ul.notes", texts.map((text) => h("li", text)));

/** Shows an error. With `actions`, they are the next step, and the hint is folded away. */
export function problem(error, ...actions) {
  if (!error) return null;
  const hint = error.hint && h("p.hint", error.hint);
  const offered = actions.flat().filter(Boolean);
  return h("div.notice.bad", { role: "alert" }, h("p", error.message),
    offered.length ? [hint && h("details", h("summary", t("More about this")), hint), h("div.row", offered)] : hint);
}

/** Shows what `load` returned: its error, a wait, or what `show` makes of its data. */
export function loaded(entry, text, show) {
  return entry.error ? problem(entry.error) : entry.data === undefined ? waiting(text) : show(entry.data);
}

export function stopButton(running) {
  const label = running.stopping ? t("Stopping…") : t("Stop");
  return button(label, () => act("stop"), { class: "danger", disabled: !!running.stopping });
}

/** Shows how far a task has got, with the button that stops it. */
export function progress(running, text) {
  const { done, total } = running.progress ?? {};
  const bar = h("progress", { key: !!total, "aria-label": text, ...(total ? { max: total, value: done } : {}) });
  return h("div.progress", stopButton(running), h("div", h("p", { role: "status" }, text), bar));
}

export function grid(columns, rows, label) {
  return h("div.scroll", { tabindex: 0, role: "region", "aria-label": label },
    h("table.grid", h("thead", h("tr", columns.map((name) => h("th", { scope: "col" }, name)))),
      h("tbody", rows.map((row) => h("tr", row.map((cell) => h("td", cell)))))));
}

/** Shows a preview. A diff's lines are coloured, and any other text is left as it is. */
export function diff(text) {
  const isDiff = /^--- .*\n\+\+\+ /m.test(text);
  const tones = { "+": "added", "-": "removed", "@": "quiet" };
  const tone = (line) => (/^(---|\+\+\+) /.test(line) ? "quiet" : tones[line[0]]);
  return h("pre.diff", { tabindex: 0 }, text.split("\n").map((line) => h("span", { class: isDiff && tone(line) }, `${line}\n`)));
}

export function fileLink(path) {
  return h("button.link", { type: "button", onclick: () => setLocal({ dialog: { kind: "file", path } }) }, path);
}

const MOST_CHANGES = 200;

/** Lists changed files. With `canOpen`, each one that still exists opens at a click. */
export function changeList(changes, canOpen, count = changes.length) {
  const words = { created: t("New"), modified: t("Changed"), deleted: t("Deleted"), moved: t("Moved") };
  const tones = { created: "good", modified: "warn", deleted: "bad" };
  const line = (each) => {
    const isFile = canOpen && each.change !== "deleted" && !each.path.endsWith("/");
    return h("li", h("div.change", each.change && badge(tones[each.change], words[each.change]),
      h("span.path", each.source && [h("span.quiet", each.source), icon("arrow")], isFile ? fileLink(each.path) : each.path),
      each.files && h("span.quiet", plural("{count} file", "{count} files", each.files))),
    each.diff && diff(each.diff));
  };
  const more = count - Math.min(changes.length, MOST_CHANGES);
  return h("ul.changes", changes.slice(0, MOST_CHANGES).map(line),
    more > 0 && h("li.quiet", plural("{count} more change is not shown.", "{count} more changes are not shown.", more)));
}

/** Says in plain words what a tool does. */
export function stepTitle(tool) {
  return {
    __proto__: null, list_directory: t("List a folder"), search_files: t("Search the files"), read_file: t("Read a file"), read_table: t("Read a table"),
    write_file: t("Write a file"), edit_file: t("Edit a file"), write_table: t("Write a table"), edit_table: t("Edit a table"),
    query_table: t("Work on tables"), compare_tables: t("Compare tables"), write_document: t("Write a document"),
    fill_template: t("Fill in a template"), move_files: t("Sort or move files"), move_path: t("Move a file"), copy_path: t("Copy a file"),
    delete_path: t("Delete a file"), execute_command: t("Run a command"), fill_form: t("Enter a table"), run_flow: t("Run a flow"),
    save_rows: t("Save rows to files"), change_table: t("Change a table"), convert_file: t("Convert a file"), convert_encoding: t("Change a file’s encoding"),
    make_directory: t("Make a folder"), update_todos: t("Update the to-do list"), ask_user: t("Ask you"), ask_helper: t("Ask a helper"),
  }[tool] ?? tool;
}

/** Says in a word how a run ended. */
export function outcomeBadge(outcome, isRunning) {
  if (isRunning) return badge("", t("Running"));
  if (outcome === "ok") return badge("good", t("Done"));
  return !outcome || outcome === "INTERRUPTED" ? badge("warn", t("Stopped")) : badge("bad", t("Failed"));
}
