// Shows the chat: its messages and steps as they happen, and the box to write in.

import { h } from "../dom.js";
import { button, changeList, diff, filePicker, form, heading, icon, problem, select, spinner, stepTitle, stopButton, waiting } from "../parts.js";
import { act, board, draft, editDraft, pictureUrl, replaceDraft, runningKind, session, task, under, upload } from "../store.js";
import { t } from "../text.js";
import { listedRun, undoControls } from "./history.js";
import { questions } from "./questions.js";

const MARKDOWN_TAGS = new Set("p h1 h2 h3 h4 h5 h6 ul ol li blockquote pre code em strong s br hr table thead tbody tr th td".split(" "));
const drawn = new WeakMap(); // An item never changes in place, so a long chat is described only once.

/** Puts a task into the box, for the user to change and send. What is typed there already stays. */
export function suggest(words) {
  const { text, suggested } = draft("chat");
  editDraft("chat", { text: text && text !== suggested ? `${text}\n${words}` : words, suggested: words });
}

export function attach(paths) {
  editDraft("chat", { files: [...new Set([...(draft("chat").files ?? []), ...paths])] });
  location.hash = "chat";
}

export function chatView() {
  const state = board.get("chat") ?? {};
  const turn = task("chat");
  const items = under("item/").sort(([one], [other]) => one.slice(5) - other.slice(5)).map(([, each]) => each);
  const isAsking = under("question/").length > 0;
  const isThinking = turn?.running && !isAsking && !items.at(-1)?.running;
  return [
    heading(t("Chat"), null, !!items.length && button(t("New chat"), () => act("new_chat"), { class: "plain", disabled: !!runningKind() })),
    h("div.transcript", { role: "log", "aria-label": t("The conversation") },
      !items.length && !turn?.running && welcome(state),
      items.map(item),
      isThinking && waiting(turn.progress?.message || t("Thinking…")),
      turn?.error && !turn.began && problem(turn.error)),
    h("div.dock", questions(), session().model && composer(state, turn, isAsking)),
  ];
}

function welcome(state) {
  return h("div.empty", session().model ? [
    h("p", t("Say what you would like done in {name}.", { name: session().name })),
    state.can_reopen && button(t("Reopen the last chat"), () => act("reopen_chat"), { disabled: !!runningKind() }),
  ] : [h("p", t("The chat needs a model, and none is set up yet.")), h("a.button.primary", { href: "#model" }, t("Set up a model"))]);
}

function item(each) {
  if (each.kind === "end") return ending(each);
  if (!drawn.has(each)) drawn.set(each, { user, reply, step, note, todos }[each.kind](each));
  return drawn.get(each);
}

const user = ({ text }) => h("p.user.lines", text);
const reply = ({ text, nodes }) => (nodes ? h("div.reply", markdown(nodes)) : h("div.reply", h("p.lines", text)));

function markdown(nodes) {
  return nodes.map((node) => (typeof node === "string" ? node
    : h(MARKDOWN_TAGS.has(node.tag) ? node.tag.replace(/^h\d$/, "h3") : "span", { start: node.start }, markdown(node.nodes))));
}

function note({ label, text }) {
  return text.includes("\n") ? h("details.note", h("summary", label), h("p.lines", text)) : h("p.note", h("strong", label), " ", text);
}

function todos({ entries }) {
  return h("ul.todos", { "aria-label": t("The model’s to-do list") }, entries.map(({ text, status }) =>
    h("li", { class: status }, icon({ completed: "check", cancelled: "cross", in_progress: "arrow" }[status] ?? "dot"), text)));
}

function step({ tool, subject, args, running, outcome, result, image, progress }) {
  const mark = running ? spinner() : icon(outcome === "ok" ? "check" : "cross");
  const failure = !running && outcome !== "ok" && h("span.failure", outcome === "INTERRUPTED" ? t("Stopped") : outcome === "DENIED" ? t("Not allowed") : t("Failed"));
  return h("div.call", { class: failure && "failed" },
    h("details", h("summary", mark, h("strong", stepTitle(tool)), h("span.subject", subject === "." ? session().name : subject), failure),
      diff(args), !running && result && diff(result), image && h("img", { src: pictureUrl(image), alt: t("What deskhand saw") })),
    running && progress?.total && h("progress", { max: progress.total, value: progress.done, "aria-label": progress.message }),
    running && result && diff(result));
}

function ending({ run, outcome, message, hint, changes, count }) {
  return h("div.stack",
    outcome === "INTERRUPTED" ? h("p.note", t("It has stopped.")) : outcome !== "ok" && problem({ message, hint }),
    !!changes.length && h("div.card.produced", changeList(changes, listedRun(run)?.undo !== "undone", count), undoControls(run)));
}

function composer(state, turn, isAsking) {
  const { text = "", files = [] } = draft("chat");
  const isBlocked = !!runningKind() && !turn?.running;
  const isEmpty = !text.trim() && !files.length;
  const send = async () => {
    if (isBlocked || (isEmpty && (turn?.running || !state.stopped))) return;
    const sent = draft("chat");
    replaceDraft("chat", {});
    if (!(await act("send", { text, files }))) replaceDraft("chat", sent);
  };
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return; // An input method's Enter picks a word.
    event.preventDefault();
    send();
  };
  const prompt = turn?.running ? t("Add something. The model reads it at its next step.")
    : state.stopped ? t("Type a correction, or just go on.") : t("What shall deskhand do?");
  const modes = [["ask", t("Ask before changes")], ["auto", t("Ask only about risks")], ["read-only", t("Change nothing")]];
  const detach = (path) => editDraft("chat", { files: files.filter((each) => each !== path) });
  const isResume = state.stopped && !turn?.running;
  return form("composer", send,
    state.waiting?.map((words) => h("p.note", t("This waits for the next step: {words}", { words }))),
    !!files.length && h("div.row", files.map((path) =>
      h("span.chip", path, button(icon("cross"), () => detach(path), { class: "plain", "aria-label": t("Remove {name}", { name: path }) })))),
    h("textarea", { id: "message", rows: 1, value: text, placeholder: prompt, "aria-label": t("Your message"), onkeydown,
      oninput: (event) => editDraft("chat", { text: event.target.value }) }),
    h("div.row",
      filePicker(t("Add a file"), async (chosen) => attach(await upload(chosen)), { class: "plain" }),
      select(state.mode, modes, (mode) => act("set_mode", { mode }), { "aria-label": t("What may run unasked"), disabled: !!runningKind() }),
      h("span.spacer", isBlocked && t("Another job is still running.")),
      h("div.row.last",
        turn?.running && stopButton(turn),
        isResume && button(t("Drop the task"), () => act("drop_task")),
        h("button.button", { class: !isAsking && "primary", disabled: isBlocked || (isEmpty && !isResume) }, isResume && isEmpty ? t("Go on") : t("Send")))));
}
