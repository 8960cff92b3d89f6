// Draws the frame of the page, and the view that the address names.

import { h, render } from "./dom.js";
import { button, icon, problem, spinner, waiting } from "./parts.js";
import { act, follow, local, reload, runningKind, session, setLocal, under, upload } from "./store.js";
import { t } from "./text.js";
import { attach, chatView } from "./views/chat.js";
import { dialog } from "./views/dialogs.js";
import { flowsView } from "./views/flows.js";
import { folderView } from "./views/folder.js";
import { historyView } from "./views/history.js";
import { modelView } from "./views/model.js";
import { questions } from "./views/questions.js";
import { sortView } from "./views/sort.js";
import { startView } from "./views/start.js";
import { chooseTable, tableView } from "./views/table.js";

const VIEWS = {
  start: startView, chat: chatView, table: tableView, history: historyView, flows: flowsView,
  model: modelView, folder: folderView, sort: sortView,
};
const VIEW_OF_TASK = {
  chat: "chat", fill_form: "table", move_files: "start", undo: "history", run_flow: "flows", schedule: "flows", setup: "model",
};
const STOPPED_BY_ESCAPE = ["chat", "fill_form", "run_flow"];

function currentView() {
  const name = location.hash.slice(1);
  return !session().folder ? "folder" : Object.hasOwn(VIEWS, name) ? name : "start";
}

function sidebar(view) {
  const link = (name, label) =>
    h("a", { href: `#${name}`, title: label, "aria-current": name === (view === "sort" ? "start" : view) ? "page" : null },
      icon(name), h("span.label", label), VIEW_OF_TASK[runningKind()] === name && spinner());
  const { folder, name } = session();
  return h("aside.sidebar",
    h("p.brand", h("img", { src: new URL("icon.svg", import.meta.url).href, alt: "" }), "deskhand"),
    folder && [
      h("a.place", { href: "#folder", title: folder, "aria-current": view === "folder" ? "page" : null },
        icon("folder"), h("span", h("small", t("Working in")), h("strong", name))),
      h("nav", { "aria-label": t("Views") },
        link("start", t("Start")), link("chat", t("Chat")), link("table", t("Enter a table")), link("history", t("History")),
        link("flows", t("Flows and schedules")), link("model", t("Model"))),
    ]);
}

function banners() {
  return h("div.banners",
    !local.connected && h("div.notice.warn", { role: "alert" },
      h("p", t("deskhand has stopped. Run “deskhand web” again, and open the new address."))),
    local.uploading && h("div.notice", waiting(t("Adding {name} to the folder…", { name: local.uploading }))),
    local.error && h("div.toast", problem(local.error), button(icon("cross"), () => setLocal({ error: null }),
      { class: "plain", "aria-label": t("Close this message") })));
}

function draw() {
  const view = currentView();
  const main = document.querySelector("main");
  const follows = view === "chat" && (!main?.classList.contains("chat") || main.scrollHeight - main.scrollTop - main.clientHeight < 80);
  const focused = document.activeElement;
  document.title = under("question/").length ? t("deskhand needs your answer") : "deskhand";
  render(document.getElementById("app"), !local.ready ? banners() : [
    sidebar(view),
    h("main", { key: view, class: view }, h("div.page", VIEWS[view](), view !== "chat" && h("div.dock", questions()))),
    banners(),
    dialog(),
    local.dragging && h("div.drop", h("p", t("Drop files to add them to {name}.", { name: session().name }))),
  ]);
  if (follows) document.querySelector("main")?.scrollTo(0, 1e9);
  // Elsewhere, the browser lets Tab go on from the place of the control that has gone.
  if (!focused.isConnected && (view === "chat" || !main?.isConnected)) focusView();
}

function focusView() {
  (document.querySelector("main textarea#message") ?? document.querySelector("h1"))?.focus();
}

addEventListener("hashchange", () => {
  setLocal({ error: null });
  reload("files", "history", "flows", "windows", "plan");
  queueMicrotask(focusView);
});
addEventListener("focus", () => runningKind() || reload("files", "history", "flows", "windows"));

addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !event.isComposing && !local.dialog && STOPPED_BY_ESCAPE.includes(runningKind())) act("stop");
});

const hasFiles = (event) => event.dataTransfer.types.includes("Files");
addEventListener("dragover", (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  if (!local.dragging && session().folder) setLocal({ dragging: true });
});
addEventListener("dragleave", (event) => event.relatedTarget || setLocal({ dragging: false }));
addEventListener("drop", async (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault(); // or the browser would leave the page for the file
  setLocal({ dragging: false });
  const view = currentView();
  const paths = await upload([...event.dataTransfer.files]);
  if (paths.length) view === "table" ? chooseTable(paths[0]) : attach(paths);
});

follow(draw);
