// Lists the saved flows and the schedules, to run one, see its last outcome, or remove it.

import { h } from "../dom.js";
import { button, field, form, heading, input, loaded, notes, outcomeBadge, problem, progress } from "../parts.js";
import { act, draft, editDraft, lastChange, load, local, reload, replaceDraft, runningKind, setLocal, task } from "../store.js";
import { moment, plural, t } from "../text.js";
import { confirmFirst } from "./dialogs.js";
import { tablePicker } from "./files.js";
import { undoControls } from "./history.js";
import { jobCounts, jobOutcome, jobProgress, remedies, resultsName, resultsSheet } from "./results.js";

export function flowsView() {
  return [
    heading(t("Flows and schedules"), t("A flow replays work that was done once, with no model. A schedule repeats work by the clock.")),
    loaded(load("flows", "flows", {}, lastChange()), t("Reading them…"), (found) => [
      notes(found.notes),
      h("section", h("h2.section", t("Saved flows")), found.flows.length ? h("ul.list", found.flows.map(flow))
        : h("p.empty", t("No flow is saved yet. Save one after you have entered a table, or record one in a terminal with “deskhand flow record”."))),
      h("section", h("h2.section", t("Schedules")), found.schedules.length ? h("ul.list", found.schedules.map(schedule))
        : h("p.empty", t("Nothing is scheduled. Ask in the chat, as in “sort this folder every day at 18:00”."))),
    ]),
  ];
}

function lastOutcome(last, isRunning) {
  if (!last) return h("span", t("It has not run yet."));
  return [outcomeBadge(last.outcome, isRunning), h("span", t("It last ran on {time}.", { time: moment(last.at) }))];
}

function removeButton(name, action, text) {
  const remove = () => act(action, { name }).then(() => reload("flows"));
  return button(t("Remove"), () => confirmFirst(t("Remove {name}?", { name }), text, t("Remove"), remove), { class: "plain", disabled: !!runningKind() });
}

function flow(each) {
  const { name } = each;
  const last = task("run_flow")?.args.flow === name && task("run_flow");
  const isOpen = draft("flow").name === name;
  const start = (args) => act("start", { tool: "run_flow", args: { ...args, flow: name } });
  const open = () => {
    setLocal({ secrets: {} });
    replaceDraft("flow", isOpen ? {} : { name });
  };
  const retry = (more) => start({ ...last.args, ...flowValues(each), ...more });
  return h("li", { key: name },
    h("div.item",
      h("div", h("strong", name), each.description && h("p", each.description), h("span.facts", lastOutcome(each.last, last?.running))),
      h("div.row", removeButton(name, "remove_flow", t("Its file is kept in the folder “flows/removed” of deskhand’s home.")),
        each.parameters.length ? button(t("Run…"), open, { "aria-expanded": isOpen })
          : button(t("Run"), () => start({}), { disabled: !!runningKind() }))),
    !last && each.last?.message && h("p.hint", each.last.message),
    isOpen && !last?.running && flowInputs(each, start),
    last && h("div.stack.details", last.running ? jobProgress(last) : flowOutcome(last, retry)));
}

/** Returns the values that were typed. A secret stays in this tab, and is no part of the draft. */
function flowValues({ name }) {
  const typed = draft("flow").name === name ? Object.entries({ ...draft("flow").values, ...local.secrets }) : [];
  return { values: Object.fromEntries(typed.filter(([, value]) => value)) };
}

function flowInputs(each, start) {
  const { values, data, picking } = draft("flow");
  const edit = (changes) => editDraft("flow", changes);
  const parameter = (name) => field(name, each.secrets.includes(name)
    ? input(local.secrets?.[name], (typed) => setLocal({ secrets: { ...local.secrets, [name]: typed } }), { type: "password", autocomplete: "off" })
    : input(values?.[name], (typed) => edit({ values: { ...values, [name]: typed } })));
  return form("stack.details", () => start({ ...flowValues(each), ...(data && { data, results: each.secrets.length ? null : resultsName(data) }) }),
    h("div.pairs", each.parameters.map(parameter)),
    data && h("p.quiet", t("It runs once for each row of {table}, whose columns give the values that you leave empty.", { table: data })),
    picking && tablePicker((path) => edit({ data: path, picking: false })),
    h("div.row", h("button.button.primary", { disabled: !!runningKind() }, data ? t("Run for each row") : t("Run once")),
      data || picking ? button(t("Use no table"), () => edit({ data: null, picking: false }))
        : button(t("Take the values from a table"), () => edit({ picking: true }))));
}

function flowOutcome(ended, retry) {
  if (ended.args.data) return [jobOutcome(ended, retry), resultsSheet(ended)];
  const jobs = ended.jobs ?? [];
  const summary = (at) => ended.result?.jobs?.[at] ?? (at === jobs.length - 1 ? ended.error?.details : null) ?? {};
  const tables = jobs.map((job, at) => [jobs.length > 1 && h("h3", job.table), jobCounts(job, summary(at))]);
  if (ended.error) return [problem(ended.error, remedies(ended.error, retry)), tables, undoControls(ended.run)];
  const { steps, skip, kept, notes: remarks } = ended.result;
  return [
    h("p", { role: "status" }, skip ? t("The flow skipped the rest: {reason}", { reason: skip }) : plural("It ran {count} step.", "It ran {count} steps.", steps)),
    tables,
    notes([...Object.entries(kept ?? {}).map(([name, value]) => t("{name} is {value}.", { name, value })), ...(remarks ?? [])]),
    undoControls(ended.run),
  ];
}

function schedule({ name, when, work, workspace, next, last }) {
  const now = task("schedule")?.name === name && task("schedule");
  return h("li", { key: name },
    h("div.item",
      h("div", h("strong", name), h("p", work),
        h("span.facts", h("span", when), h("span", workspace),
          h("span", next ? t("It runs next on {time}.", { time: moment(next) }) : t("The system’s scheduler has lost it."))),
        h("span.facts", lastOutcome(last))),
      h("div.row", removeButton(name, "remove_schedule", t("It will not run again. Its reports stay.")),
        button(t("Run now"), () => act("run_schedule", { name }), { disabled: !!runningKind() }))),
    last && h("p.hint.lines", last.message),
    !!last?.denied && h("p.hint", plural("{count} step was not allowed.", "{count} steps were not allowed.", last.denied)),
    now?.running ? progress(now, t("It is running…")) : problem(now?.error));
}
