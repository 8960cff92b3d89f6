// Chooses the folder to work in.

import { h } from "../dom.js";
import { button, form, heading, icon, input, loaded, problem } from "../parts.js";
import { act, load, local, runningKind, session, setLocal, task } from "../store.js";
import { t } from "../text.js";

export function folderView() {
  const { folder } = session();
  const listing = load("folders", "folders", { path: local.browsing ?? folder ?? "~" });
  const go = (path) => setLocal({ browsing: path, typedFolder: null });
  const typed = local.typedFolder ?? listing.data?.path ?? local.browsing ?? "";
  const choose = async () => {
    if (!(await act("open_folder", { path: typed }))) return;
    go(null);
    location.hash = "start";
  };
  const isTooWide = local.typedFolder == null && listing.data?.too_wide;
  const entry = (picture, name, path) => h("li", h("button", { type: "button", onclick: () => go(path) }, icon(picture), name));
  return [
    heading(folder ? t("Choose a folder") : t("Welcome. Where shall deskhand work?"),
      t("deskhand works on the files in one folder, and asks before it touches anything outside it.")),
    problem(task("folder")?.error),
    h("section.card",
      form("row", () => go(typed), input(typed, (typedFolder) => setLocal({ typedFolder }), { "aria-label": t("The folder’s path") }),
        h("button.button", t("Show"))),
      loaded(listing, t("Reading the folder…"), (found) => [
        h("ul.entries", found.parent && entry("up", t("The folder above"), found.parent),
          found.folders.map((each) => entry("folder", each.name, each.path))),
        found.truncated && h("p.quiet", t("There are more folders than are shown. Type the path of yours."))]),
      h("div.row", button(t("Work in this folder"), choose, { class: "primary", disabled: !typed || !!isTooWide || !!runningKind() }),
        isTooWide && h("span.quiet", t("Choose a narrower folder than this, such as your downloads.")),
        runningKind() && h("span.quiet", t("Another job is still running.")))),
  ];
}
