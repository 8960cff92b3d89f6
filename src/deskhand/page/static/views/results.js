// Shows how a job that enters a table went, whether into a form or through a flow, and what can follow.

import { h } from "../dom.js";
import { badge, button, grid, loaded, notes, problem, progress } from "../parts.js";
import { act, load, runningKind, setLocal } from "../store.js";
import { plural, t } from "../text.js";

const ROWS_SHOWN = 200;
const TONES = { saved: "good", unverified: "warn", unknown: "warn", refused: "bad" };

const statusWords = () => ({
  saved: t("Saved"), unverified: t("Entered, with no proof"), refused: t("Refused"), unknown: t("May be saved"),
  skipped: t("Skipped"), "not entered": t("Not entered"),
});

/** Returns the name of the sheet of results for a table. */
export function resultsName(table) {
  return t("{table} results", { table: table.replace(/\.[^./\\]+$/, "") }) + ".xlsx";
}

export function jobProgress(running) {
  const { done, total } = running.progress ?? {};
  return progress(running, total ? t("Row {done} of {total} is done.", { done, total }) : t("Starting…"));
}

/** Returns a button for each way on from an error. Each calls `retry` with the arguments to add. */
export function remedies(error, retry) {
  const named = error.arguments.map((each) => each.name);
  const offer = (label, args) => button(label, () => retry(args), { disabled: !!runningKind() });
  return [
    named.includes("unknown") && [
      offer(t("I looked, and it is in the program"), { unknown: "skip" }), offer(t("I looked, and it is not there"), { unknown: "retry" })],
    named.includes("repeats") && [
      offer(t("They are the same records, so skip them"), { repeats: "skip" }), offer(t("They are new, so enter them"), { repeats: "enter" })],
    named.includes("non_records") && [
      offer(t("Leave those rows out"), { non_records: "skip" }), offer(t("Enter every row as it is"), { non_records: "enter" })],
    error.code === "NEEDS_FOREGROUND" && offer(t("Let it use my mouse and keyboard"), { foreground: true }),
  ].flat().filter(Boolean);
}

export function jobOutcome(ended, retry, ...moreRemedies) {
  const { error } = ended;
  const job = ended.jobs?.at(-1);
  const summary = ended.result ?? error.details;
  const offered = error ? [...remedies(error, retry), ...moreRemedies] : [];
  const isStop = error?.code === "INTERRUPTED" && !error.details.unknown;
  return h("div.stack",
    isStop ? h("div.notice.warn", { role: "status" }, h("p", t("It has stopped. Going on enters only the rows that are missing.")),
      !ended.stopping && h("p.hint", error.message)) : problem(error, offered),
    jobCounts(job, summary));
}

/** Shows what became of a table's rows. `summary` is the result of the call that entered them. */
export function jobCounts(job, summary) {
  if (!job) return notes(summary.notes);
  return [
    !!job.entered && h("h3", { role: "status" }, plural("{count} row was entered this time.", "{count} rows were entered this time.", job.entered)),
    h("ul.counts", Object.entries(statusWords()).map(([status, word]) =>
      !!job.counts[status] && h("li", { class: TONES[status] }, h("strong", job.counts[status]), h("span", word)))),
    summary.checked === "list" && !!job.entered && h("p.quiet", t("The program’s own list shows the rows that were entered.")),
    !!summary.unsaved && h("div.notice.warn", h("p", plural(
      "{count} row is in a document that is not saved yet. Save it in the program.",
      "{count} rows are in a document that is not saved yet. Save it in the program.", summary.unsaved))),
    !!job.faults.length && h("ul.changes", job.faults.map(fault)),
    // Beside a sheet of results, the notes mostly say again what is shown here.
    job.results && summary.notes ? h("details", h("summary", t("Notes")), notes(summary.notes)) : notes(summary.notes),
  ];
}

function fault({ row, label, status, reason, image }) {
  const title = t("Row {row} ({label})", { row, label });
  const show = () => setLocal({ dialog: { kind: "picture", path: image, title } });
  return h("li.change", badge(TONES[status], statusWords()[status]), h("strong", title), h("span.quiet", reason),
    image && h("button.link", { type: "button", onclick: show }, t("See what the program showed")));
}

export function resultsSheet(ended) {
  const path = ended?.jobs?.at(-1)?.results;
  if (!path) return null;
  const read = load("sheet", "look", { tool: "read_table", args: { path, limit: ROWS_SHOWN } }, ended.id);
  return [
    h("div.split", h("h3", t("The sheet of results is {path}.", { path })), button(t("Open in its program"), () => act("open_file", { path }))),
    loaded(read, t("Reading it…"), (table) => {
      const at = table.columns.lastIndexOf("status");
      const rest = (cells) => cells.toSpliced(at, 2);
      const rows = table.rows.map((row) => [badge(TONES[row[at]], statusWords()[row[at]] ?? row[at]), ...rest(row), row[at + 1]]);
      return [grid([t("Status"), ...rest(table.columns), t("Reason")], rows, path),
        table.truncated && h("p.quiet", t("These are the first {shown} of {count} rows.", { shown: rows.length, count: table.total_rows }))];
    }),
  ];
}
