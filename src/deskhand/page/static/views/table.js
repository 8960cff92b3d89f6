// Enters a table into a program's form, with no model: the table, the window, the fields, and then the job.

import { h } from "../dom.js";
import { button, field, form, grid, heading, icon, input, loaded, notes, problem, select, waiting } from "../parts.js";
import { act, call, draft, editDraft, lastChange, load, local, reload, replaceDraft, runningKind, setLocal, task } from "../store.js";
import { plural, t } from "../text.js";
import { tablePicker } from "./files.js";
import { defaultResults, duplicateField, mappingStep } from "./mapping.js";
import { jobOutcome, jobProgress, remedies, resultsSheet } from "./results.js";

const edit = (changes) => editDraft("table", changes);

export function chooseTable(data) {
  if (runningKind() === "fill_form") return;
  replaceDraft("table", { data, earlier: task("fill_form")?.id });
}

function step(number, title, summary, onchange, ...body) {
  const change = summary && button(t("Change"), onchange, { class: "plain", "aria-label": t("Change {name}", { name: summary }) });
  return h("section.card", { "aria-label": title },
    h("div.step", h("span.number", number), h("h2", title), summary && h("span.chosen", summary), change), body);
}

export function tableView() {
  const job = draft("table");
  const isRunning = runningKind() === "fill_form";
  return [
    heading(t("Enter a table"), t("Each row goes into a program’s form, is read back, and is never entered twice. This needs no model.")),
    h("fieldset.stack", { disabled: isRunning },
      step(1, t("The table"), job.data, () => chooseTable(null), job.data ? tableSample(job) : tablePicker(chooseTable)),
      job.data && step(2, t("The form"), job.form?.title, () => edit({ form: null }), !job.form && windowPicker()),
      job.form && step(3, t("Where each column goes"), null, null, mappingStep(job, edit, () => survey(job.window)))),
    isRunning ? running() : job.form && step(4, t("Enter the rows"), null, null, runStep(job)),
    !isRunning && job.form && endedJob(job)?.jobs?.at(-1)?.results && h("section.card", resultsSheet(endedJob(job))),
  ];
}

function tableSample({ data, sheet }) {
  const read = load("sample", "look", { tool: "read_table", args: { path: data, sheet, limit: 3 } }, lastChange());
  return loaded(read, t("Reading it…"), (table) => [
    table.sheets?.length > 1 && field(t("Sheet"),
      select(table.sheet, table.sheets.map((name) => [name, name]), (chosen) => edit({ sheet: chosen, form: null, mapping: null }))),
    h("details", h("summary", plural("Show its {count} row", "Show the start of its {count} rows", table.total_rows)),
      grid(table.columns, table.rows, data)),
  ]);
}

function windowPicker() {
  if (local.surveying) return waiting(t("Looking at the form…"));
  const entry = (each) => h("li", h("button", { type: "button", onclick: () => survey(each.id) },
    icon("window"), h("span", each.title), h("small", each.app)));
  return [
    h("p.quiet", t("Open the form in its program, as if you were about to type a new record. Then choose its window.")),
    loaded(load("windows", "look", { tool: "ui_list_windows", args: {} }), t("Looking for windows…"), ({ windows }) => {
      const others = windows.filter((each) => each.title && !/^deskhand( [-–—] |$)/.test(each.title));
      return others.length ? h("ul.entries", others.map(entry)) : h("p.quiet", t("No other window is open."));
    }),
    h("div.row", button(t("Look again"), () => reload("windows"))),
  ];
}

/** Reads the form, and starts from the fields that deskhand would choose. */
async function survey(window) {
  const { data, sheet, mapping: corrected, submit } = draft("table");
  setLocal({ surveying: true, error: null });
  try {
    const found = await call("look", { tool: "describe_form", args: { window, data, sheet } });
    const isThere = (name) => name === "" || found.fields.some((each) => each.name === name);
    const mapping = found.columns.map((column, at) => (corrected && isThere(corrected[at]) ? corrected[at] : column.field));
    if (draft("table").data === data) edit({ window: found.window, form: found, mapping, submit: found.buttons.includes(submit) ? submit : found.submit });
  } catch (error) {
    setLocal({ error });
  }
  setLocal({ surveying: false });
}

/** Returns the arguments of `fill_form` for what has been chosen. */
function jobArguments(job) {
  const columns = job.form.columns.map((column, at) => [column.name, job.mapping[at]]);
  return {
    window: job.window, data: job.data, sheet: job.sheet, submit: job.submit,
    fields: Object.fromEntries(columns.filter(([, name]) => name)),
    ignore: columns.filter(([, name]) => !name).map(([column]) => column),
    values: replacements(job.replacements ?? []), constants: Object.fromEntries((job.constants ?? []).filter(([name]) => name)),
    before: job.before, after: job.after, finish: job.finish,
    date_format: job.date_format || null, expect: job.expect || null,
    on_error: job.on_error, foreground: job.foreground, accept_unverified: job.accept_unverified, non_records: job.non_records,
    results: job.results || defaultResults(job),
  };
}

function replacements(rules) {
  const ofColumn = (column) => Object.fromEntries(rules.filter((rule) => rule[0] === column).map((rule) => rule.slice(1)));
  return Object.fromEntries(rules.filter(([column]) => column).map(([column]) => [column, ofColumn(column)]));
}

function whatIsMissing(job) {
  if (job.mapping.includes(null)) return t("Choose a field for each column, or leave the column out.");
  if (!job.mapping.some(Boolean)) return t("Choose a field for at least one column.");
  if (duplicateField(job)) return t("Two columns go into {field}. Choose another field for one of them.", { field: duplicateField(job) });
  return job.submit ? null : t("Choose the button that saves a row.");
}

function running() {
  return h("section.card.pinned", jobProgress(task("fill_form")),
    h("p.quiet", t("Please do not type while it works. If the program covers this page, press Esc to stop. You can go on afterwards.")));
}

/** Returns the last job, unless it was that of an earlier table. */
const endedJob = (job) => (task("fill_form")?.id === job.earlier ? null : task("fill_form"));

function runStep(job) {
  const missing = whatIsMissing(job);
  if (missing) return h("p.quiet", missing);
  const args = jobArguments(job);
  const ended = endedJob(job);
  const start = (more) => act("start", { tool: "fill_form", args: { ...args, ...more } });
  // An answer about rows in doubt is for one call. The other answers stay among the settings.
  const keep = ({ unknown, repeats, ...settings }) => edit(settings);
  const retry = (more) => {
    keep(more);
    start({ limit: ended.args.limit, finish: ended.args.finish, unknown: ended.args.unknown, repeats: ended.args.repeats, ...more });
  };
  const wasRefused = ended?.error?.details.refused && job.on_error !== "skip" && !ended.args.limit;
  const isComplete = ended?.result && !ended.args.limit;
  return [
    ended && jobOutcome(ended, retry, wasRefused && button(t("Skip refused rows, and go on"), () => retry({ on_error: "skip" }))),
    isComplete
      ? h("div.row", button(t("Enter another table"), () => chooseTable(null), { class: "primary" }),
        button(t("Check for missing rows"), () => edit({ earlier: ended.id })))
      : nextRows(args, start, keep),
    isComplete && saveAsFlow(job, ended.run),
  ];
}

function saveAsFlow({ flow_name: name, saved_flow: saved }, run) {
  if (saved?.run === run) {
    return h("p", { role: "status" }, t("The flow {name} is saved.", { name: saved.name }), " ", h("a", { href: "#flows" }, t("Show the saved flows")));
  }
  const save = async () => (await act("save_flow", { run, name })) && edit({ saved_flow: { run, name } });
  return form("row.bottom", save,
    field(t("To enter more tables in this way, name a flow"), input(name, (typed) => edit({ flow_name: typed }), { required: true })),
    h("button.button", { disabled: !!runningKind() }, t("Save as a flow")));
}

/** Shows what a dry run finds, and the buttons that start the job. */
function nextRows(args, start, keep) {
  if (runningKind()) return h("p.quiet", t("Another job is still running."));
  const { finish, expect, on_error, results, ...relevant } = args;
  const dryRun = load("dry run", "preview", { tool: "fill_form", args: relevant }, lastChange());
  if (dryRun.loading) return waiting(t("Checking the rows against the form…"));
  if (dryRun.error) {
    const offered = remedies(dryRun.error, keep);
    return offered.length ? problem(dryRun.error, offered) : [
      problem(dryRun.error, button(t("Check again"), () => reload("dry run"))),
      h("p.quiet", t("The form has to be open in its program. If it is, look at it again above."))];
  }
  const { missing, skipped, unknown, first_record: record } = dryRun.data;
  const due = missing + unknown;
  const label = !due ? t("Do the last steps")
    : skipped ? plural("Go on with the {count} missing row", "Go on with the {count} missing rows", due)
      : plural("Enter {count} row", "Enter all {count} rows", due);
  const canTry = !skipped && due > 1;
  return [
    !due && h("p", t("No row is missing.")),
    !!missing && [h("h3", t("The next row will go in like this.")), grid(Object.keys(record), [Object.values(record)], t("The next row"))],
    notes(dryRun.data.notes),
    h("div.row",
      canTry && button(t("Try the first row"), () => start({ limit: 1, finish: null }), { class: "primary" }),
      !!(due || finish?.length) && button(label, () => start(), { class: !canTry && "primary" }),
      h("span.quiet", t("What goes into a program cannot be undone from here."))),
  ];
}
